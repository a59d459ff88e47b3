package googleprice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/price"
)

// part is so many of one item.
type part struct {
	quantity float64
	// items are the names that it may have. The first that the catalog knows in any region counts.
	items []string
}

func of(quantity float64, items ...string) part { return part{quantity, items} }

// hourly adds up a machine's parts. If one has no rate, the machine has no price.
func (r rates) hourly(m price.Machine) (sum float64, known bool) {
	parts := partsOf(m)
	for _, p := range parts {
		at := slices.IndexFunc(p.items, func(what string) bool { return r[item(false, what)] != nil || r[item(true, what)] != nil })
		if at < 0 {
			return 0, false
		}
		rate := r[item(m.Spot, p.items[at])][m.Region]
		if !price.Plausible(rate) {
			return 0, false
		}
		sum += p.quantity * rate
	}
	return sum, len(parts) > 0
}

var (
	// wholeMachines have a SKU of their own.
	wholeMachines = map[string]string{"f1-micro": "micro with burstable cpu", "g1-small": "small with 1 vcpu"}
	// sharedCores is how much of a core E2's shared-core sizes are billed for.
	sharedCores = map[string]float64{"micro": 0.25, "small": 0.5, "medium": 1}
	// skuSeries holds the series that the catalog does not call by their own names. A longer prefix of a type's name wins.
	skuSeries = map[string]string{
		"c2": "compute optimized", "m1": "memory-optimized", "m2": "memory-optimized", "m3": "m3 memory-optimized",
		"a3-megagpu": "a3plus", "a3-ultragpu": "a3ultra", "m4-ultramem-224": "m4ultramem224",
	}
	// memoryPerCore is the GiB that a custom type has at the usual rate. The rest is extended memory.
	memoryPerCore = map[string]float64{"n1": 6.5, "n2": 8, "n2d": 8, "n4": 8, "n4a": 8, "n4d": 8}
	gpuItems      = map[string][]string{
		"nvidia-tesla-t4": {"nvidia tesla t4 gpu"}, "nvidia-tesla-p4": {"nvidia tesla p4 gpu"},
		"nvidia-tesla-p100": {"nvidia tesla p100 gpu"}, "nvidia-tesla-v100": {"nvidia tesla v100 gpu"},
		"nvidia-tesla-a100": {"nvidia tesla a100 gpu"}, "nvidia-a100-80gb": {"nvidia tesla a100 80gb gpu"},
		"nvidia-l4": {"nvidia l4 gpu"}, "nvidia-h100-80gb": {"nvidia h100 80gb gpu"},
		"nvidia-h100-mega-80gb": {"nvidia h100 80gb plus gpu", "nvidia h100 80gb mega gpu"},
	}
)

const localSSDGiB = 375

// partsOf returns nothing for a type that is not in the built-in table.
func partsOf(m price.Machine) []part {
	shape, known := catalog.Lookup(catalog.Google, m.Type)
	if !known {
		return nil
	}
	if whole := wholeMachines[m.Type]; whole != "" {
		return []part{of(1, whole)}
	}
	words := strings.Split(m.Type, "-")
	if words[0] == "custom" {
		words = append([]string{"n1"}, words...)
	}
	series := words[0]
	name := cmp.Or(skuSeries[m.Type], skuSeries[series+"-"+words[1]], skuSeries[series], series)
	cores, gib := float64(shape.VCPUs), float64(shape.MemoryMiB)/1024
	if shape.SharedCore {
		size := slices.IndexFunc(words, func(word string) bool { return sharedCores[word] > 0 })
		if size < 0 {
			return nil
		}
		cores = sharedCores[words[size]]
	}

	var parts []part
	switch {
	case words[1] == "custom":
		parts = customParts(series, cores, gib)
	case series == "m2":
		const premium = "memory optimized upgrade premium for memory-optimized"
		parts = []part{of(cores, premium+" core"), of(gib, premium+" ram")}
		fallthrough
	default:
		parts = append(parts, of(cores, name+" core"), of(gib, name+" ram"))
	}
	parts = append(parts,
		of(float64(shape.GPUs), gpuItems[shape.GPUModel]...), of(float64(m.GPUs), gpuItems[m.GPUModel]...),
		of(float64(shape.LocalSSDs*localSSDGiB), localSSDItems(series)...))
	return slices.DeleteFunc(parts, func(p part) bool { return p.quantity == 0 })
}

func customParts(series string, cores, gib float64) []part {
	name := strings.TrimPrefix(series+" custom", "n1 ")
	usual := gib
	if limit := memoryPerCore[series]; limit > 0 {
		usual = min(gib, limit*cores)
	}
	return []part{of(cores, name+" core"), of(usual, name+" ram"), of(gib-usual, name+" extended ram")}
}

// localSSDItems allows the general rate only where it is known to apply. Later series have their own, which is higher.
func localSSDItems(series string) []string {
	if slices.Contains([]string{"a2", "a3", "c3", "c3d"}, series) {
		return []string{series + " local ssd", "ssd backed local storage"}
	}
	return []string{series + " local ssd"}
}
