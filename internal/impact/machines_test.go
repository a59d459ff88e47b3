package impact_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

func limited(limit cluster.Limit, value int) nodeEdit {
	return func(node *corev1.Node) { limit.Set(node, value) }
}

func TestLimitsOfNewMachines(t *testing.T) {
	const six = "n0 n0 n0 n1 n1 n1"
	threeDisks := func(w *world) {
		w.CSINodes = append(w.CSINodes, f.CSINode("n0", 3), f.CSINode("n1", 3))
		for range 3 {
			w.runWithVolume("n0", "a")
		}
	}
	runCases(t, []checkCase{
		{"enough attachments", func(w *world) {
			threeDisks(w)
			w.editTemplates(limited(cluster.AttachLimit(f.Driver), 3))
		}, nil},
		{"too few", func(w *world) {
			threeDisks(w)
			w.editTemplates(limited(cluster.AttachLimit(f.Driver), 2))
		}, findings{"no-capacity db": "can attach another"}},
		{"too few on the larger of two new types", func(w *world) {
			threeDisks(w)
			w.change.Templates = slices.Concat(
				templates([]string{"a", "b"}, f.Label(typeLabel, "x"), limited(cluster.AttachLimit(f.Driver), 3)),
				templates([]string{"a", "b"}, ofType("y", "cpu=64"), limited(cluster.AttachLimit(f.Driver), 2)))
		}, findings{"no-capacity db": "can attach another"}},
		{"enough pod addresses", func(w *world) {
			w.run("api", six)
			w.runDaemonSet("proxy", "n0 n1", onHostNetwork)
			w.editTemplates(limited(cluster.PodAddresses, 3))
		}, nil},
		{"too few, whatever the kubelet admits", func(w *world) {
			w.run("api", six)
			w.runDaemonSet("logs", "n0 n1")
			w.editTemplates(limited(cluster.PodAddresses, 3))
		}, findings{"no-capacity api": "a pod address"}},
		{"the cloud's pod limit outranks that of present nodes", func(w *world) {
			w.run("api", six)
			w.editTemplates(f.Has("pods=2"), limited(cluster.MaxPods, 2))
		}, findings{"no-capacity api": "a pod slot"}},
		{"an estimate does not", func(w *world) {
			w.run("api", six)
			w.editTemplates(f.Has("pods=2"))
		}, nil},
	})
}

// withDisks runs two pods whose disks have a class of some type, or no class, and moves them between machine types.
func (w *world) withDisks(diskType, from, to string) {
	w.runWithVolume("n0", "a")
	w.runWithVolume("n1", "b")
	for _, volume := range w.Volumes {
		volume.Spec.StorageClassName = "fast"
	}
	if diskType != "" {
		class := &storagev1.StorageClass{Provisioner: f.Driver, Parameters: map[string]string{"type": diskType}}
		class.Name = "fast"
		w.StorageClasses = append(w.StorageClasses, class)
	}
	w.moveBetween(from, to)
}

func (w *world) moveBetween(from, to string) {
	w.editNodes(f.Label(typeLabel, from))
	w.editTemplates(f.Label(typeLabel, to))
	w.change.DiskTypes = cluster.DiskTypes{
		Driver: f.Driver, Provisioners: []string{f.Driver}, Known: []string{"pd", "hyper"}, Common: []string{"pd", "hyper"},
		Unsupported: map[string][]string{"old": {"hyper"}, "older": {"hyper"}, "both": nil, "new": {"pd"}},
	}
}

func TestDiskTypes(t *testing.T) {
	refused := findings{"unschedulable db": "has a pd disk, which new cannot attach (2 pods)"}
	runCases(t, []checkCase{
		{"as its class says", func(w *world) { w.withDisks("pd", "both", "new") }, refused},
		{"as its present node shows", func(w *world) { w.withDisks("", "old", "new") }, refused},
		{"under a class that chooses by node", func(w *world) { w.withDisks("dynamic", "old", "new") }, refused},
		{"the reverse", func(w *world) { w.withDisks("", "new", "old") }, findings{"unschedulable db": "a hyper disk"}},
		{"nothing tells", func(w *world) { w.withDisks("", "both", "new") }, findings{"not-simulated db": "unknown type"}},
		{"a type that both take", func(w *world) { w.withDisks("hyper", "both", "new") }, nil},
		{"a like series", func(w *world) { w.withDisks("", "old", "older") }, nil},
		{"a disk that its node takes against the table", func(w *world) { w.withDisks("hyper", "old", "older") }, nil},
		{"another driver's volume", func(w *world) {
			w.withDisks("", "old", "new")
			w.change.DiskTypes.Driver = "other"
		}, nil},
		{"room elsewhere does not steer the scheduler", func(w *world) {
			w.withDisks("pd", "old", "new")
			w.Nodes = append(w.Nodes, newNode("x", "a", f.Label(typeLabel, "old")), newNode("y", "b", f.Label(typeLabel, "old")))
		}, refused},
		{"only such nodes are left", func(w *world) {
			w.withDisks("pd", "old", "old")
			w.size(0, 0)
			w.Nodes = append(w.Nodes, newNode("x", "a", f.Label(typeLabel, "new")), newNode("y", "b", f.Label(typeLabel, "new")))
		}, refused},
		{"a new pool beside its own", func(w *world) {
			w.withDisks("pd", "old", "old")
			w.sibling().Templates = templates([]string{"a", "b"}, f.Label(typeLabel, "new"))
		}, findings{"not-simulated db": "may land on new"}},
	})
}

// addDefaultClass adds a default StorageClass that is named after its type of disk.
func (w *world) addDefaultClass(diskType string, age time.Duration) {
	class := &storagev1.StorageClass{Provisioner: f.Driver, Parameters: map[string]string{"type": diskType}}
	class.Name, class.CreationTimestamp = diskType, *w.ago(age)
	class.Annotations = f.Labels("storageclass.kubernetes.io/is-default-class=true")
	cluster.SlimObject(class)
	w.StorageClasses = append(w.StorageClasses, class)
}

func TestTypesOfDisksThatAreYetToBeMade(t *testing.T) {
	addClaim := func(w *world, name string, class *string) {
		claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: class}}
		claim.Namespace, claim.Name = f.Namespace, name
		w.Claims = append(w.Claims, claim)
	}
	ephemeral := func(class *string, more ...func(*world)) func(*world) {
		return func(w *world) {
			w.addDefaultClass("pd", time.Hour)
			w.moveBetween("both", "new")
			w.run("api", "n0 n1", func(pod *cluster.Pod) {
				template := &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: class}}
				source := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}
				pod.Spec.Volumes = []corev1.Volume{{Name: "work", VolumeSource: source}}
			})
			for _, edit := range more {
				edit(w)
			}
		}
	}
	unbound := func(class *string) func(*world) {
		return func(w *world) {
			w.addDefaultClass("pd", time.Hour)
			w.moveBetween("both", "new")
			for _, node := range []string{"n0", "n1"} {
				addClaim(w, node, class)
				w.run("api", node, f.Mounts(node))
			}
		}
	}
	hyper := func(age time.Duration) func(*world) { return func(w *world) { w.addDefaultClass("hyper", age) } }
	// Whatever its type, the check cannot tell where such a disk can be made.
	const doubt = "a volume that is yet to be made"
	taken := findings{"not-simulated api": doubt}
	refused := findings{"not-simulated api": doubt, "unschedulable api": "has a pd disk, which new cannot attach (2 pods)"}
	runCases(t, []checkCase{
		{"an ephemeral volume of the default class", ephemeral(nil), refused},
		{"of another", ephemeral(new("hyper"), hyper(2*time.Hour)), taken},
		{"of none", ephemeral(new("")), taken},
		{"with no default", ephemeral(nil, func(w *world) { w.StorageClasses[0].Annotations = nil }), taken},
		{"with an older default too", ephemeral(nil, hyper(2*time.Hour)), refused},
		{"with a newer one", ephemeral(nil, hyper(time.Minute)), taken},
		{"with a newer one that the present machines cannot take either", ephemeral(nil, hyper(time.Minute), func(w *world) {
			w.moveBetween("old", "old")
			for _, pod := range w.Pods {
				addClaim(w, pod.Name+"-work", new("pd"))
			}
		}), findings{"not-simulated api": doubt, "unschedulable api": "has a hyper disk, which old cannot attach"}},
		{"an unbound claim of the default class", unbound(nil), refused},
		{"that names it", unbound(new("pd")), refused},
		{"that names none", unbound(new("")), taken},
	})
}

func runsImages(images ...string) f.Edit {
	return func(pod *cluster.Pod) {
		pod.Spec.Containers[0].Image = images[0]
		for _, image := range images[1:] {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: image, Image: image})
		}
	}
}

func TestImages(t *testing.T) {
	toArm := func(w *world) {
		w.editTemplates(f.Label(archLabel, "arm64"))
		w.Images = map[string]cluster.Image{
			"both": {Platforms: []string{"linux/amd64", "linux/arm64"}}, "x86": {Platforms: []string{"linux/amd64"}},
			"private": {Unreadable: "its registry denies access"},
		}
	}
	runCases(t, []checkCase{
		{"a build for both", func(w *world) {
			toArm(w)
			w.run("api", "n0 n1", runsImages("both", "both"))
			w.runDaemonSet("logs", "n0 n1", runsImages("both"))
		}, nil},
		{"none for an init container or a DaemonSet", func(w *world) {
			toArm(w)
			w.run("api", "n0 n1", runsImages("both", "x86"))
			w.runDaemonSet("logs", "n0 n1", runsImages("x86"))
		}, findings{"image-architecture api": "the image x86 is built only for linux/amd64 (2 pods)", "image-architecture logs": "x86"}},
		{"none for a CronJob", func(w *world) {
			toArm(w)
			w.addCronJob(runsImages("x86"))
		}, findings{"idle-unschedulable backup": "the image x86 is built only for linux/amd64"}},
		{"one that cannot be read", func(w *world) {
			toArm(w)
			w.run("api", "n0 n1", runsImages("private"))
		}, findings{"not-simulated api": "the image private cannot be read: its registry denies access"}},
		{"one that runs there already", func(w *world) {
			toArm(w)
			w.Nodes = append(w.Nodes, newNode("arm", "a", f.Label(archLabel, "arm64")))
			w.run("api", "n0 n1 arm", runsImages("private"))
		}, nil},
		{"a DaemonSet that keeps off the new nodes", func(w *world) {
			toArm(w)
			w.DaemonSets = append(w.DaemonSets, f.DaemonSet("logs", runsImages("x86"), f.Selects(archLabel+"=amd64")))
		}, nil},
		{"another operating system", func(w *world) {
			toArm(w)
			w.editTemplates(f.Label(archLabel, "amd64"), f.Label(corev1.LabelOSStable, "windows"))
			w.run("api", "n0 n1", runsImages("both"))
		}, findings{"image-architecture api": "may land on windows/amd64"}},
	})
}

func TestOnlyImagesThatMayChangePlatformAreAskedFor(t *testing.T) {
	w := newWorld("a", "b")
	w.run("api", "n0 n1", runsImages("api", "init"))
	w.runDaemonSet("logs", "n0 n1", runsImages("logs"))
	if got := impact.Check(&w.Snapshot, w.changes)[0].UncheckedImages; len(got) > 0 {
		t.Errorf("a new image asks for %v", got)
	}
	w.editTemplates(f.Label(archLabel, "arm64"))
	if got := impact.Check(&w.Snapshot, w.changes)[0].UncheckedImages; !slices.Equal(got, []string{"api", "init", "logs"}) {
		t.Errorf("a move to Arm asks for %v", got)
	}
}
