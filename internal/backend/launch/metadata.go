package launch

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/tagcodec"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// MetadataTag holds what a resource has no field for. See package tagcodec for the format.
const MetadataTag = v1.Group + "/record"

// A template version's metadata is stored as its description. Versions are
// immutable, so it stays true. Readers skip the keys that they do not know.
const (
	descriptionFormat = "poolwright/1"
	maxDescription    = 255
	maxVersion        = 100_000
)

// VersionMetadata says what a template version was made from, where its data cannot.
type VersionMetadata struct {
	// BootDigest covers the bootstrap inputs that need new nodes. LiveDigest covers the others, such as labels.
	BootDigest, LiveDigest string
	// LiveRolls says that a change of LiveDigest needs new nodes too, as on a node group, which cannot take user data
	// without them. Versions from release 1 lack it, so that an upgrade replaces no node.
	LiveRolls bool
	// Parts lets a plan name what changed in BootDigest. They are left out if they do not fit.
	Parts []bootstrap.Part
	// PlacementDigest covers the subnets and the capacity type.
	PlacementDigest string
	// ImageQueryDigest covers what found the image.
	ImageQueryDigest  string
	KubernetesVersion string
	// DiskDevice tells spec.disk from the other volumes.
	DiskDevice string
	// Equivalent lists earlier versions whose nodes are as good as this one's. It
	// saves reading them, and is how adopted nodes count as current.
	Equivalent []int64
	// Adopted says the same of nodes that were launched from other templates.
	Adopted bool
}

func newVersionMetadata(digests bootstrap.Digests) VersionMetadata {
	m := VersionMetadata{LiveDigest: backend.Digest(digests.Live)}
	var all []string
	for _, part := range digests.Parts {
		all = append(all, part.Name, part.Digest)
		m.Parts = append(m.Parts, bootstrap.Part{Name: part.Name, Digest: part.Digest[:4]})
	}
	m.BootDigest = backend.Digest(all...)
	return m
}

// description encodes the metadata. The checksum ties it to one version's data,
// since people copy a description when they make a version by hand.
func (m VersionMetadata) description(sum string) string {
	text := fmt.Sprintf("%s seal=%s boot=%s live=%s place=%s query=%s disk=%s",
		descriptionFormat, sum, m.BootDigest, m.LiveDigest, m.PlacementDigest, m.ImageQueryDigest, m.DiskDevice)
	if m.KubernetesVersion != "" {
		text += " k8s=" + m.KubernetesVersion
	}
	if m.Adopted {
		text += " adopted"
	}
	if m.LiveRolls {
		text += " liverolls"
	}
	addIfItFits := func(field string) {
		if len(text)+len(field) <= maxDescription {
			text += field
		}
	}
	// A version that is left out only costs a read.
	for _, run := range runs(m.Equivalent) {
		addIfItFits(" equals=" + run)
	}
	// The parts go in whole or not at all, since half a list would misname what changed.
	var parts []string
	for _, part := range m.Parts {
		parts = append(parts, part.Name+":"+part.Digest)
	}
	addIfItFits(" parts=" + strings.Join(parts, ","))
	return text
}

// decodeDescription reports false for a description that Poolwright did not write for the data with this checksum.
func decodeDescription(description, sum string) (VersionMetadata, bool) {
	fields := strings.Fields(description)
	if len(fields) < 2 || fields[0] != descriptionFormat || fields[1] != "seal="+sum {
		return VersionMetadata{}, false
	}
	var m VersionMetadata
	targets := m.stringFields()
	for _, field := range fields[2:] {
		key, value, _ := strings.Cut(field, "=")
		switch {
		case targets[key] != nil:
			*targets[key] = value
		case key == "adopted":
			m.Adopted = true
		case key == "liverolls":
			m.LiveRolls = true
		case key == "equals":
			m.Equivalent = append(m.Equivalent, expandRun(value)...)
		case key == "parts":
			for part := range strings.SplitSeq(value, ",") {
				name, digest, _ := strings.Cut(part, ":")
				m.Parts = append(m.Parts, bootstrap.Part{Name: name, Digest: digest})
			}
		}
	}
	return m, true
}

func (m *VersionMetadata) stringFields() map[string]*string {
	return map[string]*string{
		"boot": &m.BootDigest, "live": &m.LiveDigest, "place": &m.PlacementDigest, "query": &m.ImageQueryDigest,
		"disk": &m.DiskDevice, "k8s": &m.KubernetesVersion,
	}
}

// Fields returns the metadata as a group's tags store it: without LiveRolls, Parts, Equivalent and Adopted.
func (m VersionMetadata) Fields() (f tagcodec.Fields) {
	values := m.stringFields()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		f.Add(key, *values[key])
	}
	return f
}

// ReadVersionMetadata reverses Fields.
func ReadVersionMetadata(f tagcodec.Fields) (m VersionMetadata) {
	for key, value := range m.stringFields() {
		*value = f.Get(key)
	}
	return m
}

// runs writes numbers as ranges, such as 1-3 and 5-5.
func runs(numbers []int64) []string {
	numbers = lists.SortedSet(numbers)
	var texts []string
	for start, i := 0, 1; i <= len(numbers); i++ {
		if i == len(numbers) || numbers[i] != numbers[i-1]+1 {
			texts = append(texts, fmt.Sprintf("%d-%d", numbers[start], numbers[i-1]))
			start = i
		}
	}
	return texts
}

func expandRun(text string) []int64 {
	firstText, lastText, _ := strings.Cut(text, "-")
	first, _ := strconv.ParseInt(firstText, 10, 64)
	last, _ := strconv.ParseInt(lastText, 10, 64)
	var numbers []int64
	for n := max(first, 1); n <= min(last, maxVersion); n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func checksum(data *Data) string {
	return backend.Digest(aws.ToString(data.ImageId), aws.ToString(data.UserData))
}
