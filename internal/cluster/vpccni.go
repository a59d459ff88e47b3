package cluster

import (
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// VPCCNI is the mode of the Amazon VPC CNI, which gives each pod an address of the VPC.
type VPCCNI struct {
	// PrefixDelegation fills each slot of a network interface with 16 addresses.
	PrefixDelegation bool
	// CustomNetworking takes pods' addresses from other subnets, and leaves the node's first interface unused.
	CustomNetworking bool
	// PodENI, which is security groups for pods, takes one interface as a trunk.
	PodENI bool
	IPv6   bool
	// SubnetDiscovery lets pods have addresses in any subnet of their zone that is tagged for the CNI.
	SubnetDiscovery bool
	// MaxInterfaces is the most that it attaches to a node, or 0 for all that fit.
	MaxInterfaces int
	// These say what it keeps in reserve on each node. The last two, if either is set, replace the first two.
	WarmInterfaces, WarmPrefixes, WarmAddresses, MinAddresses int

	pod *Pod
}

const (
	prefixDelegationSetting = "ENABLE_PREFIX_DELEGATION"
	customNetworkingSetting = "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"
	podENISetting           = "ENABLE_POD_ENI"
	ipv6Setting             = "ENABLE_IPv6"
	subnetDiscoverySetting  = "ENABLE_SUBNET_DISCOVERY"
	maxInterfacesSetting    = "MAX_ENI"
	warmInterfacesSetting   = "WARM_ENI_TARGET"
	warmPrefixesSetting     = "WARM_PREFIX_TARGET"
	warmAddressesSetting    = "WARM_IP_TARGET"
	minAddressesSetting     = "MINIMUM_IP_TARGET"
)

// SlimObject gives the CNI's DaemonSet these annotations: one for each of its settings, or else the one that says they are not known.
const (
	vpcCNIAnnotationPrefix  = "vpc-cni." + v1.Group + "/"
	vpcCNIUnknownAnnotation = vpcCNIAnnotationPrefix + "unknown"
)

// vpcCNISettings are the environment variables that decide its mode.
var vpcCNISettings = []string{
	prefixDelegationSetting, customNetworkingSetting, podENISetting, ipv6Setting, subnetDiscoverySetting,
	maxInterfacesSetting, warmInterfacesSetting, warmPrefixesSetting, warmAddressesSetting, minAddressesSetting,
}

func isVPCCNI(set *appsv1.DaemonSet) bool {
	return set.Namespace == "kube-system" && set.Name == "aws-node"
}

// VPCCNI returns nil if the cluster has no such CNI, or if its settings are in a ConfigMap or a Secret.
func (s *Snapshot) VPCCNI() *VPCCNI {
	i := slices.IndexFunc(s.DaemonSets, isVPCCNI)
	if i < 0 || s.DaemonSets[i].DeletionTimestamp != nil {
		return nil
	}
	settings, known := readVPCCNISettings(s.DaemonSets[i])
	if !known {
		return nil
	}
	flag := func(name string, byDefault bool) bool {
		if on, err := strconv.ParseBool(settings[name]); err == nil {
			return on
		}
		return byDefault
	}
	number := func(name string, byDefault int) int {
		if n, err := strconv.Atoi(settings[name]); err == nil && n >= 0 {
			return n
		}
		return byDefault
	}
	return &VPCCNI{
		PrefixDelegation: flag(prefixDelegationSetting, false) || flag(ipv6Setting, false),
		CustomNetworking: flag(customNetworkingSetting, false),
		PodENI:           flag(podENISetting, false),
		IPv6:             flag(ipv6Setting, false),
		SubnetDiscovery:  flag(subnetDiscoverySetting, true),
		MaxInterfaces:    number(maxInterfacesSetting, 0),
		WarmInterfaces:   number(warmInterfacesSetting, 1),
		WarmPrefixes:     number(warmPrefixesSetting, 1),
		WarmAddresses:    number(warmAddressesSetting, 0),
		MinAddresses:     number(minAddressesSetting, 0),
		pod:              &Pod{Spec: &s.DaemonSets[i].Spec.Template.Spec},
	}
}

// RunsOn reports whether the CNI's DaemonSet selects a node. Other CNIs are often
// installed by leaving it in place, with a selector that no node matches.
func (v *VPCCNI) RunsOn(node *corev1.Node) bool {
	if v == nil {
		return false
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(v.pod.ToV1()).Match(node) // A term that cannot be parsed matches nothing.
	return matches
}

// vpcCNIAnnotations returns what SlimObject keeps in place of the CNI's environment.
func vpcCNIAnnotations(set *appsv1.DaemonSet) map[string]string {
	if !isVPCCNI(set) {
		return nil
	}
	settings, known := readVPCCNISettings(set)
	if !known {
		return map[string]string{vpcCNIUnknownAnnotation: "true"}
	}
	annotations := map[string]string{}
	for name, value := range settings {
		annotations[vpcCNIAnnotationPrefix+name] = value
	}
	return annotations
}

// readVPCCNISettings returns those that are a flag or a number, whether or not the DaemonSet has been slimmed.
func readVPCCNISettings(set *appsv1.DaemonSet) (settings map[string]string, known bool) {
	settings = map[string]string{}
	for _, name := range vpcCNISettings {
		settings[name] = set.Annotations[vpcCNIAnnotationPrefix+name]
	}
	for _, container := range set.Spec.Template.Spec.Containers {
		if len(container.EnvFrom) > 0 {
			return nil, false
		}
		for _, variable := range container.Env {
			if !slices.Contains(vpcCNISettings, variable.Name) {
				continue
			}
			if variable.ValueFrom != nil {
				return nil, false
			}
			settings[variable.Name] = variable.Value
		}
	}
	maps.DeleteFunc(settings, func(_, value string) bool {
		_, notFlag := strconv.ParseBool(value)
		_, notNumber := strconv.Atoi(value)
		return notFlag != nil && notNumber != nil
	})
	return settings, set.Annotations[vpcCNIUnknownAnnotation] == ""
}
