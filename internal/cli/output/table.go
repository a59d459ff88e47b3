package output

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	// statusWidth is the columns that a status tries to keep to, and narrowGap the space between those of a wide table.
	statusWidth = 120
	narrowGap   = 2
	// longName is the most columns that a name takes in its row. GKE allows a pool's as many.
	longName = 40
)

// align lays out rows of equal length in columns.
func align(rows [][]string, space int) []string {
	if len(rows) == 0 {
		return nil
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(pad(cell, widths[i]+space, 0))
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

// table is align for rows below a header. With no such row there is no table.
func table(rows [][]string, space int) []string {
	if len(rows) < 2 {
		return nil
	}
	return align(rows, space)
}

// namedTable is a table in which a long name, the first cell, has a line of its own and so widens no column.
func namedTable(rows [][]string, space int) (lines []string) {
	isLong := func(row []string) bool { return ansi.StringWidth(row[0]) > longName }
	short := slices.Clone(rows)
	for i, row := range rows {
		if isLong(row) {
			short[i] = append([]string{""}, row[1:]...)
		}
	}
	for i, line := range table(short, space) {
		if isLong(rows[i]) {
			lines = append(lines, rows[i][0])
		}
		lines = append(lines, line)
	}
	return lines
}

// withColumns returns the first column and those in a range, without the rows that are then empty.
func withColumns(rows [][]string, from, to int) (cut [][]string) {
	for _, row := range rows {
		if cells := slices.Concat(row[:1], row[from:to]); widest(cells) > 0 {
			cut = append(cut, cells)
		}
	}
	return cut
}

func widest(texts []string) (width int) {
	for _, text := range texts {
		width = max(width, ansi.StringWidth(text))
	}
	return width
}
