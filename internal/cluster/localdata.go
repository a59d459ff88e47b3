package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

// sidecarVolumes are those in which Istio, Linkerd and storage drivers keep sockets, locks and certificates, and no data.
var sidecarVolumes = []string{
	"istio-data", "workload-socket", "credential-socket", "workload-certs", "linkerd-proxy-init-xtables-lock", "socket-dir",
}

// Charts give a read-only container an emptyDir wherever it must write. These tell such scratch space from data.
var (
	// These are looked for in this order, in a volume's name and then in the last part of its path.
	temporaryWords = []string{"tmp", "temp", "scratch"}
	dataWords      = []string{"data", "db", "database", "storage", "store", "state", "uploads", "wal", "queue", "spool"}
	runtimeWords   = []string{"socket", "sockets", "run", "pid", "shm", "config", "conf", "certs", "tls", "secrets", "plugins", "bin"}
	// scratchPaths hold nothing that a program may count on after a restart.
	scratchPaths = v1.Patterns{
		"/tmp/*", "/var/tmp/*", "/run/*", "/var/run/*", "/var/cache/*", "*/.cache/*", "/var/log/*", "*/logs/", "/etc/*",
	}
)

// LocalData names the kinds of volume in which a pod keeps data on its node's disk. It
// passes over scratch space, and the volumes that the cluster autoscaler is told may be lost.
func LocalData(pod *Pod) string {
	if pod.Annotations[safeToEvict] == "true" {
		return ""
	}
	spec, disposable := pod.Spec, strings.Split(pod.Annotations[disposableVolumes], ",")
	volumes := lists.Filter(spec.Volumes, func(v corev1.Volume) bool {
		return !slices.Contains(sidecarVolumes, v.Name) && !slices.Contains(disposable, v.Name)
	})
	var kinds []string
	if slices.ContainsFunc(volumes, func(v corev1.Volume) bool {
		return v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault && !isScratch(spec, v.Name)
	}) {
		kinds = append(kinds, "emptyDir")
	}
	if slices.ContainsFunc(volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && holdsFiles(v.HostPath) && !readOnly(spec, v.Name)
	}) {
		kinds = append(kinds, "hostPath")
	}
	if len(kinds) == 0 || OperatorOf(pod).noData {
		return ""
	}
	return strings.Join(kinds, " and ")
}

// isScratch judges an emptyDir by its name, or else by where the running containers may write to it.
// One that only init containers write to is filled again whenever a pod starts.
func isScratch(spec *corev1.PodSpec, volume string) bool {
	sidecars := lists.Filter(spec.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy != nil })
	written := lists.Filter(mountsOf(volume, spec.Containers, sidecars), func(m corev1.VolumeMount) bool { return !m.ReadOnly })
	mounted := len(mountsOf(volume, spec.Containers, spec.InitContainers)) > 0
	switch {
	case namesScratch(volume), mounted && len(written) == 0:
		return true
	case hasWord(volume, dataWords), !mounted:
		return false
	default:
		return !slices.ContainsFunc(written, func(m corev1.VolumeMount) bool { return !isScratchPath(m.MountPath) })
	}
}

func isScratchPath(mountPath string) bool {
	mountPath = strings.TrimSuffix(mountPath, "/")
	base := mountPath[strings.LastIndex(mountPath, "/")+1:]
	return namesScratch(base) || (scratchPaths.Match(mountPath+"/") && !hasWord(base, dataWords))
}

func namesScratch(name string) bool {
	return hasWord(name, temporaryWords) || (hasWord(name, runtimeWords) && !hasWord(name, dataWords))
}

func hasWord(name string, words []string) bool {
	parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_.", r) })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) })
}

func holdsFiles(host *corev1.HostPathVolumeSource) bool {
	if host.Type != nil && (*host.Type == corev1.HostPathSocket || *host.Type == corev1.HostPathCharDev) {
		return false
	}
	return !strings.HasSuffix(host.Path, ".sock")
}

// readOnly reports whether a volume is mounted, and never for writing.
func readOnly(spec *corev1.PodSpec, volume string) bool {
	mounts := mountsOf(volume, spec.InitContainers, spec.Containers)
	return len(mounts) > 0 && !slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return !m.ReadOnly })
}

func mountsOf(volume string, kinds ...[]corev1.Container) []corev1.VolumeMount {
	var mounts []corev1.VolumeMount
	for _, containers := range kinds {
		for i := range containers {
			mounts = append(mounts, lists.Filter(containers[i].VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })...)
		}
	}
	return mounts
}
