package terraform

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// NodeSelectors says by hand which nodes belong to a resource, by its address. A nil selector
// says that a resource, or everything in a module, has no node in this cluster.
type NodeSelectors map[string]labels.Selector

// noNodes is how users write the nil selector.
const noNodes = "none"

// assignment splits at the first equals sign that is outside an instance's key.
var assignment = regexp.MustCompile(`^((?:[^="]|"(?:[^"\\]|\\.)*")+)=(.+)$`)

// ParseNodes reads the values of --nodes, each ADDRESS=SELECTOR.
func (p *Plan) ParseNodes(flags []string) (NodeSelectors, error) {
	selectors := NodeSelectors{}
	for _, flag := range flags {
		parts := assignment.FindStringSubmatch(strings.TrimSpace(flag))
		if parts == nil {
			return nil, fmt.Errorf("--nodes %s: write ADDRESS=SELECTOR, such as aws_autoscaling_group.web=role=web", flag)
		}
		address, text := strings.TrimSpace(parts[1]), strings.TrimSpace(parts[2])
		if _, repeated := selectors[address]; repeated {
			return nil, fmt.Errorf("--nodes names %s twice; give it one selector", address)
		}
		var err error
		if selectors[address], err = p.parseSelector(address, text); err != nil {
			return nil, fmt.Errorf("--nodes %s: %w", flag, err)
		}
	}
	return selectors, nil
}

func (p *Plan) parseSelector(address, text string) (labels.Selector, error) {
	var addresses []string
	for _, rd := range readers() {
		for _, r := range lists.Filter(p.resources, rd.reads) {
			addresses = append(addresses, r.Address)
		}
	}
	if text == noNodes && slices.ContainsFunc(addresses, func(other string) bool { return isWithin(other, address) }) {
		return nil, nil
	}
	if !slices.Contains(addresses, address) {
		return nil, errors.New("the plan has no node group at that address" + listAddresses(addresses))
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%w; write the selector as for kubectl, such as role=web", err)
	}
	return selector, nil
}

func listAddresses(addresses []string) string {
	const most = 10
	switch {
	case len(addresses) == 0:
		return ", nor any other"
	case len(addresses) > most:
		addresses = append(addresses[:most:most], "...")
	}
	return "; put it in single quotes, and give one of " + strings.Join(addresses, ", ")
}

// isWithin reports whether an address is that of a module or resource, or of something in it.
func isWithin(address, outer string) bool {
	rest, ok := strings.CutPrefix(address, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (n NodeSelectors) excludes(r Resource) bool {
	for address, selector := range n {
		if selector == nil && isWithin(r.Address, address) && n[r.Address] == nil {
			return true
		}
	}
	return false
}

func (n NodeSelectors) checkMatches(nodes []*corev1.Node) error {
	for _, address := range slices.Sorted(maps.Keys(n)) {
		if selector := n[address]; selector != nil && len(source.Matching(nodes, selector)) == 0 {
			return fmt.Errorf("--nodes %s: no node matches %s; kubectl get nodes --show-labels lists their labels, "+
				"and %q says that it has none here",
				address, selector, noNodes)
		}
	}
	return nil
}
