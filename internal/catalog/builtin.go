package catalog

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// Cloud names a cloud's built-in table of machine types.
type Cloud string

// The clouds.
const (
	AWS    Cloud = "aws"
	Google Cloud = "google"
	Azure  Cloud = "azure"
)

// The program in the folder gen writes these. Each says where its facts came from.
//
//go:embed tables/*.csv
var tableFiles embed.FS

var tables = map[Cloud]func() []MachineType{AWS: lazyTable(AWS), Google: lazyTable(Google), Azure: lazyTable(Azure)}

// table is empty for the cloud of nodes that are on none of these.
func table(cloud Cloud) []MachineType {
	if read := tables[cloud]; read != nil {
		return read()
	}
	return nil
}

func lazyTable(cloud Cloud) func() []MachineType {
	return sync.OnceValue(func() []MachineType {
		text, err := tableFiles.ReadFile("tables/" + string(cloud) + ".csv")
		if err != nil {
			panic(err)
		}
		types, err := ParseTable(text)
		if err != nil {
			panic(fmt.Sprintf("the built-in table of %s: %v", cloud, err))
		}
		return types
	})
}

// Types returns the machine types in a cloud's built-in table, by name. No region sells them all.
func Types(cloud Cloud) []MachineType { return slices.Clone(table(cloud)) }

// Lookup finds a machine type in a cloud's built-in table, or works out a custom type from its name.
func Lookup(cloud Cloud, name string) (MachineType, bool) {
	for _, machine := range table(cloud) {
		if cloud.SameType(machine.Name, name) {
			return machine, true
		}
	}
	if cloud == Google {
		return customType(name)
	}
	return MachineType{}, false
}

// Estimate returns a pool's template node from the built-in tables alone, and on AWS with the kubelet of the EKS images.
// It is empty for a type that they lack.
func Estimate(pool *v1.WorkerPool, machineType, zone string) corev1.Node {
	cloud, region := PlaceOf(pool)
	switch machine, known := Lookup(cloud, machineType); {
	case !known:
		return corev1.Node{}
	case cloud == Google:
		return GKENodePool{Pool: pool}.TemplateNode(machine, zone)
	default:
		return EC2Launch{Pool: pool, Region: region, Kubelet: KubeletLimits{EKSDefaults: true}}.TemplateNode(machine, zone)
	}
}

// SameType reports whether two names mean one machine type. Azure's may be written in any case.
func (c Cloud) SameType(a, b string) bool { return a == b || (c == Azure && strings.EqualFold(a, b)) }

// customName captures a custom Compute Engine type's series, which N1 omits, its vCPUs or shared-core size, and its MiB.
var customName = regexp.MustCompile(`^(?:([a-z]\d[a-z]?)-)?custom-([1-9]\d{0,3}|micro|small|medium)-([1-9]\d{2,7})(?:-ext)?$`)

func customType(name string) (MachineType, bool) {
	match := customName.FindStringSubmatch(name)
	if match == nil {
		return MachineType{}, false
	}
	series, size := match[1], match[2]
	machine := MachineType{Name: name, Arch: GCEArch(name)}
	machine.MemoryMiB, _ = strconv.ParseInt(match[3], 10, 64) // The pattern admits only short numbers.
	vCPUs, err := strconv.ParseInt(size, 10, 64)
	switch {
	case err != nil && series != "e2":
		return MachineType{}, false
	case err != nil:
		machine.VCPUs, machine.SharedCore = 2, true
	case series == "g2":
		// Only the memory is free to choose: the GPUs are those of the standard type with as many vCPUs.
		standard, known := Lookup(Google, "g2-standard-"+size)
		if !known {
			return MachineType{}, false
		}
		machine.VCPUs, machine.GPUs, machine.GPUModel = vCPUs, standard.GPUs, standard.GPUModel
	default:
		machine.VCPUs = vCPUs
	}
	return machine, true
}
