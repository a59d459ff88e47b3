package snapshotfile

import (
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolwright/poolwright/internal/cluster"
)

var someTime = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// leaves are the types whose JSON is not made from their fields.
var leaves = []any{
	someTime, metav1.NewTime(someTime), resource.MustParse("1"), intstr.FromInt32(1), runtime.RawExtension{Raw: []byte("{}")},
	*metav1.NewFieldsV1("{}"),
}

// marker is what fill puts in a string, as in "«Container.image»".
func marker(field string) string { return "«" + field + "»" }

// filled returns a value in which every field is set, and every string is the marker of its own field.
func filled[T any]() *T {
	var value T
	fill(reflect.ValueOf(&value).Elem(), "")
	return &value
}

func fill(v reflect.Value, field string) {
	for _, leaf := range leaves {
		if reflect.TypeOf(leaf) == v.Type() {
			v.Set(reflect.ValueOf(leaf))
			return
		}
	}
	if pod, isPod := v.Addr().Interface().(*cluster.Pod); isPod {
		*pod = *cluster.NewPod(filled[corev1.Pod]())
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(marker(field))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(1)
	case reflect.Uint8:
		v.SetUint(1)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), field)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), field)
		if volumes, ok := v.Interface().([]corev1.Volume); ok {
			v.Set(reflect.ValueOf(oneOfEachKind(volumes[0])))
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, field)
		fill(value, field)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for inner, value := range v.Fields() {
			fill(value, v.Type().Name()+"."+jsonName(inner))
		}
		// Only the mounts of a known volume are kept.
		if mount, ok := v.Addr().Interface().(*corev1.VolumeMount); ok {
			mount.Name = marker("Volume.name")
		}
	default:
		panic("fill cannot set " + field)
	}
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// oneOfEachKind splits a volume that has every source, which the API server would refuse.
func oneOfEachKind(all corev1.Volume) (volumes []corev1.Volume) {
	for field, source := range reflect.ValueOf(all.VolumeSource).Fields() {
		volume := corev1.Volume{Name: all.Name}
		reflect.ValueOf(&volume.VolumeSource).Elem().FieldByIndex(field.Index).Set(source)
		volumes = append(volumes, volume)
	}
	return volumes
}
