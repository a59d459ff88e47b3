package load_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolwright/poolwright/internal/load"
)

func pinsFor(t *testing.T, paths ...string) map[*load.Document]load.Update {
	t.Helper()
	set, err := load.Files(paths, load.Options{Stdin: strings.NewReader(webWith("web", "piped"))})
	must(t, err)
	pins := map[*load.Document]load.Update{}
	for _, d := range set.Documents {
		if d.Object.Identity().Name != "other" {
			pins[d] = load.Update{Pinned: "ami-2"}
		}
	}
	return pins
}

func expectText(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}

func withImage(image string) string { return webWith(" {os: al2023}\n", image) }

// beforeAndAfter takes a text in which «old→new» marks what must change.
func beforeAndAfter(marked string) (before, after string) {
	for piece := range strings.SplitSeq(marked, "»") {
		same, change, _ := strings.Cut(piece, "«")
		old, edited, _ := strings.Cut(change, "→")
		before, after = before+same+old, after+same+edited
	}
	return before, after
}

func TestAVersionAndAPinAreWrittenTogether(t *testing.T) {
	const heir = "---\napiVersion: poolwright.dev/v1\nkind: WorkerPool\nmetadata: {name: a}\nspec:\n"
	const both = `kubernetesVersion: "1.40"`
	for name, marked := range map[string]string{
		"inherited, block": base + heir + "  extends: base # why«→\n  " + both + "\n  asg: {image: {pinned: ami-2}}»\n",
		"inherited, flow":  base + pool("a", "extends: base«→, "+both+", asg: {image: {pinned: ami-2}}»") + pool("other", "extends: base"),
		"plain":            base + pool("a", `extends: base, kubernetesVersion: «1.39→"1.40", asg: {image: {pinned: ami-2}}»`),
		"quoted":           base + pool("a", "extends: base, kubernetesVersion: '«v1.39.2→1.40»', asg: {image: {pinned: «ami-1→ami-2»}}"),
	} {
		t.Run(name, func(t *testing.T) {
			before, after := beforeAndAfter(marked)
			path := write(t, t.TempDir(), "pool.yaml", before)
			updates := pinsFor(t, path)
			for d := range updates {
				updates[d] = load.Update{KubernetesVersion: "1.40", Pinned: "ami-2"}
			}
			must(t, load.Write(updates))
			expectText(t, path, after)
		})
	}
}

func TestPin(t *testing.T) {
	const heir = "---\napiVersion: poolwright.dev/v1\nkind: WorkerPool\nmetadata: {name: a}\nspec:\n"
	for name, marked := range map[string]string{
		"flow":           withImage(" {os: al2023«→, pinned: ami-2»} # é\n"),
		"flow, comments": withImage(" {\n      «→pinned: ami-2,\n      »os: al2023, # why\n    }\n"),
		"block":          withImage("\n      # above\n      os: al2023  # beside«→\n      pinned: ami-2»\n\n# below\n"),
		"no last break":  withImage("\n      os: al2023«→\n      pinned: ami-2»"),
		"plain":          withImage("\n      pinned:   «ami-1→ami-2» # old\n      os: al2023\n"),
		"single quotes":  withImage(" {os: al2023, pinned: '«ami-1→ami-2»'}\n"),
		"double quotes":  withImage(` {os: al2023, pinned: "«→ami-2»"}`),
		"no value":       withImage("\n      os: al2023\n      pinned:«→ ami-2» # soon\n"),
		"null":           withImage(" {os: al2023, pinned: «~→ami-2»}\n"),
		"wide letters":   base + pool("a", "extends: base, tags: {é: 🙂}, asg: {image: {«→pinned: ami-2»}}"),
		"unused anchor":  withImage(" &i {os: al2023«→, pinned: ami-2»}\n"),
		"merge key":      withImage("\n      «→pinned: ami-2\n      »<<: {os: al2023}\n"),
		"JSON":           strings.Replace(webJSON, `"al2023"`, "\"al2023\"«→,\n\t\t\t\t\"pinned\": \"ami-2\"»", 1),
		"inherited":      base + heir + "  extends: base«→\n  asg: {image: {pinned: ami-2}}»\n" + pool("other", "extends: base"),
		"own backend":    base + heir + "  extends: base\n  asg:\n    «→image: {pinned: ami-2}\n    »bootstrap:\n      nodeadm:\n",
		"two pools": base + pool("a", "extends: base«→, asg: {image: {pinned: ami-2}}»") + pool("b",
			"extends: base, asg: {«→image: {pinned: ami-2}»}"),
	} {
		before, after := beforeAndAfter(marked)
		for form, store := range map[string]func(string) string{
			"UTF-8":  func(s string) string { return s },
			"CRLF":   func(s string) string { return "\uFEFF" + crlf(s) },
			"UTF-16": func(s string) string { return toUTF16(binary.BigEndian, "\uFEFF"+s) },
		} {
			t.Run(name+"/"+form, func(t *testing.T) {
				path := write(t, t.TempDir(), "pool.yaml", store(before))
				for range 2 {
					must(t, load.Write(pinsFor(t, path)))
					expectText(t, path, store(after))
				}
			})
		}
	}
}

func TestPinKeepsLinksAndMode(t *testing.T) {
	path, link := write(t, t.TempDir(), "pool.yaml", web), filepath.Join(t.TempDir(), "link.yaml")
	must(t, os.Chmod(path, 0o440))
	must(t, os.Symlink(path, link))
	must(t, load.Write(pinsFor(t, link)))
	expectText(t, path, webWith("al2023", "al2023, pinned: ami-2"))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o440 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestPinRefuses(t *testing.T) {
	for name, c := range map[string]struct{ text, also, want string }{
		"an anchor": {withImage(" &i {os: al2023}\n") + "---\n" + webWith("web", "other", "{os: al2023}", "*i"), "",
			"shared through an anchor"},
		"an alias":       {webWith("web", "other", "{os", "&i {os") + "---\n" + withImage(" *i\n"), "", "shared through an anchor"},
		"a block scalar": {withImage("\n      os: al2023\n      pinned: |-\n        ami-1\n"), "", "cannot be edited safely"},
		"a fixed image":  {withImage(" {id: ami-1}\n    bootstrap: {nodeadm: {}}\n"), "", "contradicts id"},
		"standard input": {web, "-", "standard input cannot be edited"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, first := t.TempDir(), webWith("web", "first")
			paths := []string{write(t, dir, "a.yaml", first), write(t, dir, "b.yaml", c.text)}
			err := load.Write(pinsFor(t, append(paths, strings.Fields(c.also)...)...))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			expectText(t, paths[0], first)
			expectText(t, paths[1], c.text)
		})
	}
}

func TestPinKeepsALaterEdit(t *testing.T) {
	dir := t.TempDir()
	a := write(t, dir, "a.yaml", webWith("web", "a"))
	write(t, dir, "b.yaml", web)
	pins := pinsFor(t, dir)
	b := write(t, dir, "b.yaml", web+"# later\n")
	if err := load.Write(pins); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("got %v", err)
	}
	expectText(t, a, webWith("web", "a"))
	expectText(t, b, web+"# later\n")
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("left behind: %v", left)
	}
}
