package protobuf

import (
	"bufio"
	"bytes"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	serializer "k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

func reply(t testing.TB) []byte {
	encoded, err := runtime.Encode(serializer.NewSerializer(nil, nil), &corev1.PodList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{Continue: "more"},
		Items: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{UID: "a", ResourceVersion: "1"}}, {ObjectMeta: metav1.ObjectMeta{UID: "b"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

var withoutUID = NewMask[corev1.Pod]("ObjectMeta.UID")

func readAll(reply []byte) (found []string, err error) {
	list, err := OpenList(bufio.NewReader(bytes.NewReader(reply)))
	if err != nil {
		return nil, err
	}
	err = list.Each(func(object []byte) error {
		uid, version := Identity(object)
		found = append(found, string(uid)+"@"+string(version))
		_, err := withoutUID.AppendWithout(nil, object)
		return err
	})
	return append(found, list.Continue), err
}

// A list that passed for whole with a pod missing would make its node look empty.
func TestAListIsReadWholeOrNotAtAll(t *testing.T) {
	whole, want := reply(t), []string{"a@1", "b@", "more"}
	for size := range len(whole) + 1 {
		if got, err := readAll(whole[:size]); !slices.Equal(got, want) && (err == nil || size == len(whole)) {
			t.Errorf("the first %d of %d bytes gave %v and the error %v, want %v", size, len(whole), got, err, want)
		}
	}
}

func FuzzList(f *testing.F) {
	f.Add(reply(f))
	f.Fuzz(func(t *testing.T, reply []byte) {
		if found, _ := readAll(reply); len(found) > len(reply) {
			t.Errorf("%d bytes gave %d objects", len(reply), len(found))
		}
	})
}
