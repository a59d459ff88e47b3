package bootstrap

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/poolwright/poolwright/internal/yamlsyntax"
)

// Limits are the kubelet settings that decide how much of a machine is left
// for pods, as far as user data shows them. The zero value sets nothing.
type Limits struct {
	// EKSDefaults says that what is not set follows the EKS images, and not the kubelet.
	EKSDefaults bool `yaml:"-"`
	// ReservesByMaxPods says that the memory reserved for the kubelet follows MaxPods, as on Bottlerocket.
	ReservesByMaxPods bool `yaml:"-"`

	MaxPods        int               `yaml:"maxPods"`
	KubeReserved   map[string]string `yaml:"kubeReserved"`
	SystemReserved map[string]string `yaml:"systemReserved"`
	EvictionHard   map[string]string `yaml:"evictionHard"`
}

// ReadLimits returns those that someone else's user data sets.
func ReadLimits(userData Redacted) Limits {
	data := unzipped(userData.Reveal())
	if limits, isTOML := limitsInTOML(string(data)); isTOML {
		return limits
	}
	parts := readableParts(data)
	var texts []string
	for i, part := range parts {
		texts = append(texts, part.body)
		if part.contentType == "" && strings.Contains(part.body, "node.eks.aws/") {
			parts[i].contentType = typeNodeConfig // nodeadm takes a NodeConfig without a MIME message around it too.
		}
	}
	limits := limitsOf(parts)
	limits.override(limitsInTexts(texts))
	return limits
}

// override sets what other sets.
func (l *Limits) override(other Limits) {
	merged := func(under, over map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, under)
		maps.Copy(all, over)
		return all
	}
	l.MaxPods = cmp.Or(other.MaxPods, l.MaxPods)
	l.KubeReserved, l.SystemReserved = merged(l.KubeReserved, other.KubeReserved), merged(l.SystemReserved, other.SystemReserved)
	l.EvictionHard = merged(l.EvictionHard, other.EvictionHard)
}

// limitsOf reads NodeConfig parts in order, and then the flags in any part, which win.
func limitsOf(parts []mimePart) Limits {
	var limits Limits
	for _, part := range parts {
		var config struct {
			Spec struct{ Kubelet struct{ Config Limits } }
		}
		// Most have no kubelet config, and decoding them would be a tenth of a plan's work.
		if mediaTypeOf(part.contentType) == typeNodeConfig && (!strings.Contains(part.body, "config") || decodeYAML(part.body, &config)) {
			limits.EKSDefaults = true
			limits.override(config.Spec.Kubelet.Config)
		}
	}
	for _, part := range parts {
		limits.override(limitsInFlags(part.body))
	}
	return limits
}

func decodeYAML(text string, into any) bool {
	return yamlsyntax.IsSmall(text) && yaml.Unmarshal([]byte(text), into) == nil
}

var limitFlag = regexp.MustCompile(`--(max-pods|kube-reserved|system-reserved|eviction-hard)[= ]["']?([^\s"'\\]+)`)

func limitsInFlags(text string) Limits {
	var limits Limits
	pairs := func(list string) map[string]string {
		found := map[string]string{}
		for pair := range strings.SplitSeq(list, ",") {
			key, value, _ := strings.Cut(strings.Replace(pair, "<", "=", 1), "=")
			found[key] = value
		}
		return found
	}
	for _, flag := range limitFlag.FindAllStringSubmatch(text, -1) {
		switch flag[1] {
		case "max-pods":
			limits.MaxPods, _ = strconv.Atoi(flag[2]) // A script may work it out, which we cannot.
		case "kube-reserved":
			limits.KubeReserved = pairs(flag[2])
		case "system-reserved":
			limits.SystemReserved = pairs(flag[2])
		default:
			limits.EvictionHard = pairs(flag[2])
		}
	}
	return limits
}

// limitsInTexts reads each KubeletConfiguration, and then the flags in any text, which win.
func limitsInTexts(texts []string) Limits {
	var limits Limits
	for _, text := range texts {
		var config struct {
			Kind   string
			Limits `yaml:",inline"`
		}
		const kind = "KubeletConfiguration"
		if strings.Contains(text, kind) && decodeYAML(text, &config) && config.Kind == kind {
			limits.override(config.Limits)
		}
	}
	for _, text := range texts {
		limits.override(limitsInFlags(text))
	}
	return limits
}
