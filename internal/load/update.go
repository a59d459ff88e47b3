package load

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// Update holds new values for a pool's fields. An empty one leaves its field as it is.
type Update struct{ KubernetesVersion, Pinned string }

// Write makes each update in its pool's own document, and never in defaults, which pools in other files may extend.
// It leaves every other byte as it is. The documents must come from one call of Files, and they keep
// their old values. If any edit is refused, no file changes.
func Write(updates map[*Document]Update) error {
	r := &report{}
	edits := map[*file][]edit{}
	var files []*file
	cursors := map[*file]*cursor{}
	for _, d := range slices.SortedFunc(maps.Keys(updates), func(a, b *Document) int { return a.Position.compare(b.Position) }) {
		if len(d.loadedWith) == 0 || files != nil && files[0] != d.loadedWith[0] {
			return errors.New("the pools to edit were not loaded together")
		}
		files = d.loadedWith
		f := d.written.file
		cursors[f] = cmp.Or(cursors[f], newCursor(f))
		if own := d.edits(cursors[f], updates[d], r); len(own) > 0 {
			edits[f] = append(edits[f], own...)
		}
	}
	if len(r.problems) > 0 {
		return r.problems.sortedUnique()
	}
	if len(edits) == 0 {
		return nil
	}
	edited := slices.Clone(files)
	for i, f := range files {
		if len(edits[f]) > 0 {
			edited[i] = applyEdits(f, edits[f])
		}
	}
	if err := verifyUpdates(files, edited, updates); err != nil {
		return err
	}
	return writeChanged(files, edited)
}

// Image returns the image block of the document's pool, or nil.
func (d *Document) Image() *v1.Image {
	if pool, ok := d.Object.(*v1.WorkerPool); ok && pool.Spec.AWS() != nil {
		return pool.Spec.AWS().Image
	}
	return nil
}

// CheckUpdate returns why Write could not edit this document, or nil.
func (d *Document) CheckUpdate(update Update) error {
	r := &report{}
	if d.edits(newCursor(d.written.file), update, r); len(r.problems) > 0 {
		return r.problems[0]
	}
	return nil
}

func (d *Document) edits(c *cursor, update Update, r *report) []edit {
	if update.Pinned != "" && d.Image() == nil {
		r.fail(d.Position, nil, "the document has no image to pin", "leave it out with --pool")
		return nil
	}
	var edits []edit
	set := func(value string, path ...string) {
		if current := d.merged.get(path...); value == "" || (current.is(scalar) && current.text == value) {
			return
		}
		if d.written.file.realPath == "" {
			r.fail(d.Position, nil, "standard input cannot be edited", "pass the file itself with -f")
		} else if e, err := setValue(c, d.written, path, value); err != nil {
			r.fail(locate(d.written, path), path, fmt.Sprintf("cannot be set to %s for %s: %v", value, d.Object.Identity(), err),
				"write it out in full for this pool, or set it by hand")
		} else {
			edits = append(edits, e)
		}
	}
	set(update.KubernetesVersion, "spec", "kubernetesVersion")
	set(update.Pinned, "spec", string(d.Object.Identity().Backend), "image", "pinned")
	return edits
}

// verifyUpdates loads the edited text, and checks that the updates are all that changed.
func verifyUpdates(files, edited []*file, updates map[*Document]Update) error {
	// The caller may have changed its objects, so the originals are loaded afresh too.
	before, err := load(files, nil, &report{})
	if err != nil {
		return err
	}
	after, err := load(edited, nil, &report{})
	if err != nil {
		return fmt.Errorf("nothing was written, because the edited files would not load:\n%w", err)
	}
	wanted := map[Position]Update{}
	for d, update := range updates {
		wanted[d.written.at] = update
	}
	for i, d := range before.Documents {
		update := wanted[d.Position]
		if update.Pinned != "" {
			d.Image().Pinned = update.Pinned
		}
		if update.KubernetesVersion != "" {
			d.Object.(*v1.WorkerPool).Spec.KubernetesVersion = update.KubernetesVersion
		}
		if len(after.Documents) != len(before.Documents) || !reflect.DeepEqual(d.Object, after.Documents[i].Object) {
			return Problems{{Position: d.Position, Cause: "nothing was written, because the edit would change more than it is meant to",
				Fix: "make it by hand"}}
		}
	}
	return nil
}
