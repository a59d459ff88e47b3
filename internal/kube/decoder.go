package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolwright/poolwright/internal/cluster"
)

// decoder turns pages into slim objects.
type decoder[T object] struct {
	cluster.PodDecoder
	// earlier are used again if they have not changed.
	earlier objectsByUID[T]
	// buffer is kept only for its memory.
	buffer []byte
}

func newDecoder[T object](c *Client) *decoder[T] {
	return &decoder[T]{PodDecoder: cluster.PodDecoder{Interner: &c.interner}}
}

func (d *decoder[T]) appendPage(items []T, p *page) ([]T, error) {
	add := func(object T) {
		if !cluster.OldRevision(object) {
			items = append(items, object)
		}
	}
	for _, whole := range p.decoded {
		add(d.slim(asKept(whole).(T)))
	}
	if p.stream == nil {
		return items, nil
	}
	defer p.close()
	err := p.stream.Each(func(encoded []byte) (err error) {
		object, unchanged := d.earlier.unchanged(encoded)
		if _, isSet := any(object).(*appsv1.ReplicaSet); isSet && !unchanged && cluster.IsOldRevision(encoded) {
			return nil
		}
		if !unchanged {
			object, err = d.decode(encoded)
		}
		if err == nil {
			add(object)
		}
		return err
	})
	return items, err
}

func (d *decoder[T]) decode(encoded []byte) (item T, err error) {
	if pod, isPod := any(&item).(**cluster.Pod); isPod {
		*pod, err = d.Decode(encoded)
		return item, err
	}
	item = newObject[T]()
	if d.buffer, err = cluster.Unkept(item).AppendWithout(d.buffer[:0], encoded); err == nil {
		err = any(item).(unmarshaler).Unmarshal(d.buffer)
	}
	return d.slim(item), err
}

// unmarshaler is each of Kubernetes' own types.
type unmarshaler interface{ Unmarshal([]byte) error }

// asKept gives an object from client-go the type that it has in a Snapshot. That differs only for a pod.
func asKept(whole runtime.Object) runtime.Object {
	if pod, isPod := whole.(*corev1.Pod); isPod {
		return cluster.NewPod(pod)
	}
	return whole
}

func (d *decoder[T]) slim(item T) T {
	cluster.SlimObject(item)
	d.Intern(item)
	return item
}
