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

// Status writes a status as HTML or JSON, or else as tables.
func (s Stream) Status(format Format, found *status.Status) error {
	if format == HTML {
		return s.htmlStatus(found)
	}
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

const nodesNotRead, noNodeGroups = "its nodes were not read: ", "It has no node groups."

func clusterTitle(c *status.Cluster) string {
	heading := "Cluster " + c.Name
	if c.Location != "" {
		heading += " in " + c.Location
	}
	if c.Context != "" && c.Context != c.Name {
		heading += ", context " + c.Context
	}
	return heading
}

func (s Stream) clusterHeading(c *status.Cluster) []string {
	lines := []string{s.Paint(Bold, clusterTitle(c)) + ": control plane " + Sanitize(cmp.Or(c.Version, unknown))}
	if c.Error != "" {
		lines = append(lines, s.statusNote(Red, nodesNotRead+c.Error)...)
	}
	for _, warning := range c.Warnings {
		lines = append(lines, s.statusNote(Yellow, warning)...)
	}
	if len(c.Pools) == 0 && len(c.Groups) == 0 {
		lines = append(lines, noNodeGroups)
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

// locationOf adds the AWS account, if the pool's file chooses one.
func locationOf(pool *status.Pool) string {
	if credentials := (v1.Credentials{Profile: pool.Profile, RoleARN: pool.RoleARN}); credentials != (v1.Credentials{}) {
		return pool.Location + "@" + credentials.Label()
	}
	return pool.Location
}

func poolName(pool *status.Pool) string {
	return Sanitize(v1.Identity{Cluster: pool.Cluster, Name: pool.Name}.String())
}

func (s Stream) groupTable(c *status.Cluster) []string {
	rows := [][]string{s.statusHeader("GROUP NODES READY MANAGER")}
	for _, group := range c.Groups {
		manager := cmp.Or(managerOf(c, group), unknown)
		rows = append(rows, []string{Sanitize(group.Name), strconv.Itoa(group.Machines), strconv.Itoa(group.Ready), Sanitize(manager)})
	}
	return namedTable(rows, gap)
}

// managerOf returns "" if that is not known.
func managerOf(c *status.Cluster, group status.Group) string {
	if group.Manager == source.Poolwright && len(c.Pools) > 0 {
		return group.Manager + ", but not in these files"
	}
	return group.Manager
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
	name, place := poolName(pool), Sanitize(string(pool.Backend)+"/"+locationOf(pool))
	state := s.Paint(stateOf(pool.Exists, pool.Rollout, pool.Action))
	if !pool.Exists {
		return []string{name, place, "-", "-", "-", "-", "-", state, "-"}
	}
	ready, taints := unknown, cmp.Or(Sanitize(strings.Join(taintsOf(pool), ",")), "-")
	if pool.Ready != nil {
		ready = strconv.Itoa(*pool.Ready)
	}
	return []string{
		name, place, fmt.Sprintf("%d-%d", pool.Min, pool.Max), strconv.Itoa(pool.Desired),
		strconv.Itoa(pool.Running), ready, strconv.Itoa(pool.Outdated), state, taints,
	}
}

func taintsOf(pool *status.Pool) []string {
	if len(pool.EffectiveTaints) > 0 {
		return pool.EffectiveTaints
	}
	return pool.Taints
}

const upToDate = "up to date"

// stateOf says what apply would do to a resource.
func stateOf(exists bool, rollout string, action plan.Action) (Style, string) {
	switch {
	case !exists:
		return Yellow, "not created"
	case rollout != "":
		return Yellow, "in rollout"
	case action != plan.None:
		return styleOf(action).style, "to " + string(action)
	default:
		return Green, upToDate
	}
}
