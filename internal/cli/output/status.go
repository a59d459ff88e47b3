package output

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/status"
)

// statusFormatVersion is the version of a status's JSON. Fields are added, never changed.
const statusFormatVersion = 1

// unknown stands for what could not be read.
const unknown = "?"

// Status writes a status as JSON, or else as tables.
func (s Stream) Status(format Format, found *status.Status) error {
	if format == JSON {
		// Programs that read the JSON get lists, never null.
		listed := *found
		listed.Pools, listed.Clusters = append([]*status.Pool{}, found.Pools...), append([]*status.Cluster{}, found.Clusters...)
		return s.json(struct {
			FormatVersion int `json:"formatVersion"`
			status.Status
		}{statusFormatVersion, listed})
	}
	var blocks [][]string
	for _, left := range found.LeftOut {
		blocks = append(blocks, []string{s.Paint(Red, "? ") + s.Paint(Bold, leftOutTitle(left)) + ": " + Sanitize(oneLine(left.Error))})
	}
	for _, c := range found.Clusters {
		blocks = append(blocks, s.clusterHeading(c), s.poolTable(c.Pools), s.rollouts(c.Pools), s.groupTable(c), s.inventoryTable(c))
	}
	var texts []string
	for _, lines := range append(blocks, s.dependencyTable(found.Dependencies)) {
		if len(lines) > 0 {
			texts = append(texts, strings.Join(lines, "\n")+"\n")
		}
	}
	return s.Print(s.Reword(strings.Join(texts, "\n")))
}

func (s Stream) clusterHeading(c *status.Cluster) []string {
	heading := "Cluster " + c.Name
	if c.Location != "" {
		heading += " in " + c.Location
	}
	if c.Context != "" && c.Context != c.Name {
		heading += ", context " + c.Context
	}
	lines := []string{s.Paint(Bold, heading) + ": control plane " + Sanitize(cmp.Or(c.Version, unknown))}
	if c.Error != "" {
		lines = append(lines, s.statusNote(Red, "its nodes were not read: "+c.Error)...)
	}
	for _, warning := range c.Warnings {
		lines = append(lines, s.statusNote(Yellow, warning)...)
	}
	if len(c.Pools) == 0 && len(c.Groups) == 0 {
		lines = append(lines, "It has no node groups.")
	}
	return lines
}

func (s Stream) statusNote(style Style, text string) []string {
	lines := strings.Split(ansi.Wordwrap(Sanitize(oneLine(text)), statusWidth-2, ""), "\n")
	for i, line := range lines {
		lines[i] = "  " + line
	}
	lines[0] = s.Paint(style, "?") + lines[0][1:]
	return lines
}

func (s Stream) poolTable(pools []*status.Pool) []string {
	rows := [][]string{s.statusHeader("POOL PLACE SIZE DESIRED RUNNING READY OUTDATED STATE TAINTS")}
	for _, pool := range pools {
		rows = append(rows, s.statusRow(pool))
	}
	if lines := table(rows, gap); widest(lines) <= statusWidth {
		return lines
	}
	// Each taint gets a line of its own.
	split := rows[:1:1]
	for _, row := range rows[1:] {
		last := len(row) - 1
		for taint := range strings.SplitSeq(row[last], ",") {
			split, row = append(split, append(row[:last:last], taint)), make([]string, len(row))
		}
	}
	return table(split, narrowGap)
}

func (s Stream) rollouts(pools []*status.Pool) (lines []string) {
	for _, pool := range pools {
		if pool.Rollout != "" {
			lines = append(lines, poolName(pool)+": "+s.Paint(Yellow, pool.Rollout))
		}
	}
	return lines
}

func poolName(pool *status.Pool) string {
	return Sanitize(v1.Identity{Cluster: pool.Cluster, Name: pool.Name}.String())
}

func (s Stream) groupTable(c *status.Cluster) []string {
	rows := [][]string{s.statusHeader("GROUP NODES READY MANAGER")}
	for _, group := range c.Groups {
		manager := cmp.Or(group.Manager, unknown)
		if group.Manager == source.Poolwright && len(c.Pools) > 0 {
			manager += ", but not in these files"
		}
		rows = append(rows, []string{Sanitize(group.Name), strconv.Itoa(group.Machines), strconv.Itoa(group.Ready), Sanitize(manager)})
	}
	return namedTable(rows, gap)
}

func (s Stream) statusHeader(titles string) (header []string) {
	for title := range strings.FieldsSeq(titles) {
		header = append(header, s.Paint(Bold, title))
	}
	return header
}

func (s Stream) dependencyTable(dependencies []status.Dependency) []string {
	rows := [][]string{s.statusHeader("RESOURCE CREATED LINK")}
	for _, d := range dependencies {
		created, link := s.Paint(Yellow, "not created"), "-"
		if d.Exists {
			created, link = Sanitize(d.CreationTimestamp), Sanitize(d.SelfLink)
		}
		rows = append(rows, []string{Sanitize(d.Kind + "/" + d.Name), created, link})
	}
	return table(rows, gap)
}

func (s Stream) statusRow(pool *status.Pool) []string {
	name, place := poolName(pool), Sanitize(string(pool.Backend)+"/"+pool.Location)
	if !pool.Exists {
		return []string{name, place, "-", "-", "-", "-", "-", s.Paint(Yellow, "not created"), "-"}
	}
	ready, taints := unknown, "-"
	if pool.Ready != nil {
		ready = strconv.Itoa(*pool.Ready)
	}
	if len(pool.EffectiveTaints) > 0 {
		taints = Sanitize(strings.Join(pool.EffectiveTaints, ","))
	} else if len(pool.Taints) > 0 {
		taints = Sanitize(strings.Join(pool.Taints, ","))
	}
	state := s.Paint(Green, "up to date")
	switch {
	case pool.Rollout != "":
		state = s.Paint(Yellow, "in rollout")
	case pool.Action != plan.None:
		state = s.Paint(styleOf(pool.Action).style, "to "+string(pool.Action))
	}
	return []string{
		name, place, fmt.Sprintf("%d-%d", pool.Min, pool.Max), strconv.Itoa(pool.Desired),
		strconv.Itoa(pool.Running), ready, strconv.Itoa(pool.Outdated), state, taints,
	}
}
