package launch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file builds the plan's changes for differences in version metadata, which no field shows.

// EarlierUserData is the backend.Desired.StaleLaunch for user data that the same inputs would no longer give.
const EarlierUserData = "earlier user data"

// NewBootstrapChange is the change for user data that has nothing to be compared with.
func (l *Launch) NewBootstrapChange() backend.Change {
	note := fmt.Sprintf("%d bytes of user data", len(l.UserData.Reveal()))
	return backend.Change{Path: "bootstrap", Note: note, Fingerprint: l.Metadata.BootDigest}
}

// BootstrapChange is the change between two bootstraps that differ. It names the parts that differ, if they are known.
func BootstrapChange(live, want VersionMetadata) backend.Change {
	change := backend.Change{Path: "bootstrap", Note: "changed", Fingerprint: want.BootDigest}
	if live.BootDigest == "" {
		change.Note = "the live user data was not written by Poolwright"
	} else if parts := changedParts(live.Parts, want.Parts); len(parts) > 0 {
		change.Note = strings.Join(parts, ", ") + " changed"
	}
	return change
}

// EquivalentBootstrapChange is the change for new inputs whose user data is bootstrap.Equivalent to that in use.
func EquivalentBootstrapChange(bootDigest string) backend.Change {
	return backend.Change{
		Path: "bootstrap", Note: "the block changed, and gives the user data in use, apart from any join token",
		Fingerprint: bootDigest, Disruption: backend.Disruption{Effect: backend.Live},
	}
}

func changedParts(live, want []bootstrap.Part) []string {
	if len(live) == 0 {
		return nil
	}
	var names []string
	for _, part := range slices.Concat(lists.Without(want, live), lists.Without(live, want)) {
		if !slices.Contains(names, part.Name) {
			names = append(names, part.Name)
		}
	}
	return names
}

// LiveBootstrapChange is the change for user data that differs only in inputs that need no new nodes.
func LiveBootstrapChange(liveDigest string) backend.Change {
	return backend.Change{
		Path: "bootstrap", Note: "the join token, labels or taints for new nodes changed",
		Fingerprint: liveDigest, Disruption: backend.Disruption{Effect: backend.Live},
	}
}

// ImageQueryChange is the change for a new image block that finds the image in use.
// The block must still be stored, or the pool would follow each newer image that it finds.
func ImageQueryChange(queryDigest string) backend.Change {
	return backend.Change{
		Path: "image", Note: "the block changed, and finds the image in use", OnlyMetadata: true,
		Fingerprint: queryDigest, Disruption: backend.Disruption{Effect: backend.Live},
	}
}
