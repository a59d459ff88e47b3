// Package snapshotfile writes and reads the stored form of a cluster.Snapshot: gzip-compressed JSON, laid out by the
// Snapshot's own tags.
package snapshotfile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/textfile"
)

const kind = "PoolwrightSnapshot"

// version rises whenever the check comes to read more of a cluster. An earlier release then refuses the file rather than
// overlook a part of it, and Read must list in Snapshot.Unread what the earlier versions lack.
const version = 2

// maxMiB bounds the file, and its JSON. That of 150,000 pods, the most that Kubernetes supports, is about a third of it.
const maxMiB = 1024

const takeAnother = "take another with poolwright snapshot -o FILE"

type header struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
}

type file struct {
	header
	*cluster.Snapshot
}

// Write stores a snapshot whose objects have been through cluster.SlimObject.
func Write(w io.Writer, s *cluster.Snapshot) error {
	stored := *s
	stored.Time, stored.Pods = s.Time.UTC(), withoutMessages(s.Pods)
	compressed := gzip.NewWriter(w)
	if err := json.NewEncoder(compressed).Encode(file{header{kind, version}, &stored}); err != nil {
		return err
	}
	return compressed.Close()
}

// withoutMessages drops the free text of the pods' statuses, which may quote anything. SlimObject keeps it for a rollout's errors.
func withoutMessages(pods []*cluster.Pod) []*cluster.Pod {
	pods = slices.Clone(pods)
	for i, pod := range pods {
		copied := *pod
		copied.Status.Message, copied.Status.Conditions = "", slices.Clone(pod.Status.Conditions)
		for j := range copied.Status.Conditions {
			copied.Status.Conditions[j].Message = ""
		}
		pods[i] = &copied
	}
	return pods
}

// Read returns the snapshot in a file, which may have been decompressed. Its errors follow the file's name, and quote nothing from it.
func Read(r io.Reader) (*cluster.Snapshot, error) { return read(r, maxMiB) }

// CheckSize refuses a file that Read would, before it is read.
func CheckSize(size int64) error {
	if size > maxMiB<<20 {
		return tooLarge(maxMiB)
	}
	return nil
}

func tooLarge(mib int64) error {
	return fmt.Errorf("it holds over %d MiB, which is more than any cluster gives; check the path, or %s", mib, takeAnother)
}

var (
	errNotASnapshot = errors.New("it is not a snapshot; give a file that poolwright snapshot -o FILE wrote")
	errCutShort     = errors.New("it is cut short; copy it again, or " + takeAnother)
)

func damaged(how string) error {
	return fmt.Errorf("it is damaged: %s; copy it again, or %s", how, takeAnother)
}

func read(r io.Reader, limitMiB int64) (*cluster.Snapshot, error) {
	data, err := readAtMost(r, limitMiB)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, errors.New("it is empty; " + takeAnother)
	}
	if bytes.HasPrefix(data, gzipMagic) {
		data, err = decompress(data, limitMiB)
	} else {
		data, err = decodeText(data)
	}
	if err != nil {
		return nil, err
	}
	var h header
	if err := h.read(data); err != nil {
		return nil, err
	}
	s, err := decode(data)
	if err == nil && h.Version == 1 {
		s.AddUnread(cluster.KarpenterLease)
	}
	return s, err
}

func readAtMost(r io.Reader, mib int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, mib<<20+1))
	if int64(len(data)) > mib<<20 {
		return nil, tooLarge(mib)
	}
	return data, err
}

var gzipMagic = []byte{0x1f, 0x8b}

// decompress goes over the data twice, so that it keeps nothing of a file that is too large.
func decompress(data []byte, limitMiB int64) ([]byte, error) {
	inflate := func(into io.Writer) (int64, error) {
		r, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return 0, err
		}
		return io.Copy(into, io.LimitReader(r, limitMiB<<20+1))
	}
	size, err := inflate(io.Discard)
	switch {
	case size > limitMiB<<20:
		return nil, tooLarge(limitMiB)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errCutShort
	case err != nil:
		return nil, damaged("it cannot be decompressed")
	}
	plain := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = inflate(plain)
	return plain.Bytes(), err
}

func decodeText(data []byte) ([]byte, error) {
	text, err := textfile.Decode(string(data))
	if err != nil {
		return nil, fmt.Errorf("%w, and was not passed on as text", errNotASnapshot)
	}
	return []byte(text), nil
}

// read comes first, since a newer version's fields may have other types.
func (h *header) read(data []byte) error {
	err := json.Unmarshal(data, h)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	beginsAsOne := bytes.Contains(data[:min(len(data), 100)], []byte(kind))
	switch {
	case malformed && beginsAsOne && syntax.Offset >= int64(len(data)):
		return errCutShort
	case malformed && beginsAsOne:
		return damaged(fmt.Sprintf("byte %d of its JSON is not valid", syntax.Offset))
	case h.Kind != kind:
		return errNotASnapshot
	case h.Version > version:
		return fmt.Errorf("it is a snapshot of version %d, and this release reads up to version %d; upgrade Poolwright, or %s",
			h.Version, version, takeAnother)
	case h.Version < 1:
		return damaged("it has no version")
	}
	return nil
}

func decode(data []byte) (*cluster.Snapshot, error) {
	s := &cluster.Snapshot{}
	err := json.Unmarshal(data, &struct {
		*cluster.Snapshot
		Pods *internedPods `json:"pods"`
	}{s, (*internedPods)(&s.Pods)})
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, damaged(wrong.Field + " has a value of the wrong type")
	}
	switch {
	case err != nil:
		return nil, damaged("a time or a quantity is not valid")
	case s.Time.IsZero():
		return nil, damaged("it does not say when it was taken")
	}
	return s, checkNoNulls(s)
}

// internedPods are decoded one at a time, so that replicas share their values as when they are read from a cluster.
type internedPods []*cluster.Pod

func (pods *internedPods) UnmarshalJSON(list []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(list))
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return &json.UnmarshalTypeError{Type: reflect.TypeOf(*pods)}
	}
	var interner cluster.Interner
	for *pods = nil; decoder.More(); {
		var pod *cluster.Pod
		if err := decoder.Decode(&pod); err != nil {
			return err
		}
		if pod != nil {
			interner.Intern(pod)
		}
		*pods = append(*pods, pod)
	}
	return nil
}

// checkNoNulls refuses a list with a null in place of an object, as an edit with jq may leave.
func checkNoNulls(s *cluster.Snapshot) error {
	for field, list := range reflect.ValueOf(s).Elem().Fields() {
		if list.Kind() != reflect.Slice || list.Type().Elem().Kind() != reflect.Pointer {
			continue
		}
		for i := range list.Len() {
			if list.Index(i).IsNil() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				return damaged(fmt.Sprintf("%s[%d] is null", name, i))
			}
		}
	}
	return nil
}
