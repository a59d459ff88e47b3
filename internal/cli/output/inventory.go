package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/status"
)

const (
	// mostMachineTypes is how many lines a group's machine types get. Karpenter may run dozens.
	mostMachineTypes = 5
	barCells         = 6
	// nearlyFull is the requested share from which a bar is yellow.
	nearlyFull = 0.85
)

// inventoryTable shows what the machines of each pool and group run. One that is mixed has several lines.
// A table that would be too wide is cut in two.
func (s Stream) inventoryTable(c *status.Cluster) []string {
	rows := [][]string{s.statusHeader("NAME KUBELET SKEW IMAGE AGE MACHINES SPOT CPU MEMORY")}
	named := map[string]int{}
	for _, pool := range c.Pools {
		named[pool.Name]++
		var launches *status.Image
		if pool.LaunchesAnother() {
			launches = pool.Launches
		}
		if pool.Exists {
			rows = append(rows, s.inventoryRows(pool.Name, pool.Inventory, launches)...)
		}
	}
	for _, group := range c.Groups {
		named[group.Name]++
	}
	for _, group := range c.Groups {
		name := group.Name
		if named[name] > 1 {
			name += " (" + cmp.Or(group.Manager, unknown) + ")"
		}
		rows = append(rows, s.inventoryRows(name, group.Inventory, nil)...)
	}
	if lines := namedTable(rows, narrowGap); widest(lines) <= statusWidth {
		return lines
	}
	const machinesColumn = 5
	software, hardware := withColumns(rows, 1, machinesColumn), withColumns(rows, machinesColumn, len(rows[0]))
	return slices.Concat(namedTable(software, narrowGap), []string{""}, namedTable(hardware, narrowGap))
}

func (s Stream) inventoryRows(name string, in status.Inventory, launches *status.Image) (rows [][]string) {
	versions, skews := s.kubeletCells(in)
	images, ages := s.imageCells(in, launches)
	spot, cpu, memory := unknown, unknown, unknown
	if in.Spot != nil {
		spot = percent(float64(*in.Spot) / float64(in.Machines))
	}
	if in.Capacity != nil {
		cpu, memory = s.requestBar(in.Capacity.CPURequested), s.requestBar(in.Capacity.MemoryRequested)
	}
	if in.Machines == 0 {
		spot, cpu, memory = "", "", ""
	}
	columns := [][]string{{Sanitize(name)}, versions, skews, images, ages, machineTypeCells(in, unknown), {spot}, {cpu}, {memory}}
	for i, cells := range columns {
		for n, cell := range cells {
			if n == len(rows) {
				rows = append(rows, make([]string, len(columns)))
			}
			rows[n][i] = cell
		}
		rows[0][i] = cmp.Or(rows[0][i], "-")
	}
	return rows
}

// counted says how many of a group's machines a text holds for, unless that is all of them.
func counted(text string, count, all int) string {
	if count == all {
		return Sanitize(text)
	}
	return fmt.Sprintf("%s ×%d", Sanitize(text), count)
}

func (s Stream) kubeletCells(in status.Inventory) (versions, skews []string) {
	short := func(kubelet status.Kubelet) string {
		version, _, _ := strings.Cut(kubelet.Version, "-")
		return version
	}
	rest := in.Machines
	for _, kubelet := range in.Kubelets {
		// The build is shown only where it is all that differs.
		version := short(kubelet)
		isTwin := func(other status.Kubelet) bool { return other.Version != kubelet.Version && short(other) == version }
		if slices.ContainsFunc(in.Kubelets, isTwin) {
			version = kubelet.Version
		}
		versions, skews = append(versions, counted(version, kubelet.Count, in.Machines)), append(skews, s.skewCell(kubelet))
		rest -= kubelet.Count
	}
	if rest > 0 {
		versions, skews = append(versions, counted(unknown, rest, in.Machines)), append(skews, unknown)
	}
	return versions, skews
}

func (s Stream) skewCell(kubelet status.Kubelet) string {
	switch {
	case kubelet.MinorsBehind == nil:
		return unknown
	case kubelet.Skew == status.PastLimit:
		return s.Paint(Red, fmt.Sprintf("%+d past limit", -*kubelet.MinorsBehind))
	case kubelet.Skew == status.AtLimit:
		return s.Paint(Yellow, fmt.Sprintf("%d at limit", -*kubelet.MinorsBehind))
	default:
		return fmt.Sprint(-*kubelet.MinorsBehind)
	}
}

func (s Stream) imageCells(in status.Inventory, launches *status.Image) (images, ages []string) {
	add := func(text string, days *int) {
		age := unknown
		if days != nil {
			age = fmt.Sprintf("%dd", *days)
		}
		images, ages = append(images, text), append(ages, age)
	}
	rest := in.Machines
	for _, image := range in.Images {
		add(counted(image.Label(), image.Count, in.Machines), image.AgeDays)
		rest -= image.Count
	}
	if rest > 0 {
		add(counted(unknown, rest, in.Machines), nil)
	}
	if launches != nil {
		add(s.Paint(Cyan, "→ "+launches.Label()), launches.AgeDays)
	}
	return images, ages
}

func machineTypeCells(in status.Inventory, unknownType string) (cells []string) {
	rest := in.Machines
	for i, machineType := range in.MachineTypes {
		if left := len(in.MachineTypes) - i; i == mostMachineTypes-1 && left > 1 {
			return append(cells, fmt.Sprintf("%d others ×%d", left, rest))
		}
		cells = append(cells, fmt.Sprintf("%s ×%d", Sanitize(machineType.Name), machineType.Count))
		rest -= machineType.Count
	}
	if rest > 0 {
		cells = append(cells, fmt.Sprintf("%s ×%d", unknownType, rest))
	}
	return cells
}

// requestBar draws a share with two characters, so that it needs no colour.
func (s Stream) requestBar(share *float64) string {
	if share == nil {
		return unknown
	}
	style, full := Green, min(max(int(math.Round(*share*barCells)), 0), barCells)
	if *share >= nearlyFull {
		style = Yellow
	}
	bar := s.Paint(style, strings.Repeat("█", full)) + s.Paint(Faint, strings.Repeat("░", barCells-full))
	return fmt.Sprintf("%s %3s", bar, percent(*share))
}

// percent never rounds some to none, or most to all.
func percent(share float64) string {
	rounded := math.Round(100 * share)
	if share > 0 && share < 1 {
		rounded = min(max(rounded, 1), 99)
	}
	return fmt.Sprintf("%.0f%%", rounded)
}
