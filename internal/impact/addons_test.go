package impact_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

// These add-ons have the replicas, labels, volumes, flags and budgets that their charts, or the cloud, give them by default.
// Only ingress-nginx and Prometheus are set up for production, since their defaults deserve a warning.

const appName = "app.kubernetes.io/name="

// addon runs pods in a namespace, with only the given labels.
func (w *world) addon(namespace, name, nodes, labels string, edits ...f.Edit) {
	relabel := func(pod *cluster.Pod) { pod.Labels = f.Labels(labels) }
	w.run(name, nodes, append([]f.Edit{f.In(namespace), relabel}, edits...)...)
}

// lastAllowsOne gives the latest add-on a budget that lets one pod go.
func (w *world) lastAllowsOne(pods int32) {
	last, b := w.Pods[len(w.Pods)-1], atMost("1", pods, pods)
	b.Namespace, b.Name, b.Spec.Selector = last.Namespace, last.Name, &metav1.LabelSelector{MatchLabels: last.Labels}
	b.Status.DesiredHealthy, b.Status.DisruptionsAllowed = pods-1, 1
	w.Budgets = append(w.Budgets, b)
}

// lastServes puts a Service in front of the latest add-on.
func (w *world) lastServes(serviceType corev1.ServiceType) *corev1.Service {
	last := w.Pods[len(w.Pods)-1]
	service := &corev1.Service{Spec: corev1.ServiceSpec{Type: serviceType, Selector: last.Labels}}
	service.Namespace, service.Name = last.Namespace, last.Name
	w.Services = append(w.Services, service)
	return service
}

// lastGuards has the latest add-on serve a webhook that fails closed, on all that is done to the resources of an API group.
func (w *world) lastGuards(group string, resources ...string) *webhook {
	service, rules := w.lastServes(corev1.ServiceTypeClusterIP), rulesFor(admissionv1.OperationAll, "")
	rules[0].APIGroups, rules[0].Resources = []string{group}, resources
	reference := &admissionv1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
	config := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: service.Name}, Webhooks: []webhook{{
		Name: service.Name + ".example.com", Rules: rules, ClientConfig: admissionv1.WebhookClientConfig{Service: reference},
	}}}
	w.ValidatingWebhooks = append(w.ValidatingWebhooks, config)
	return &config.Webhooks[0]
}

// addNamespaces gives each pod's namespace the label that the API server would, and has Istio inject the users' pods.
func (w *world) addNamespaces() {
	known := map[string]bool{f.Namespace: true}
	w.labelNamespace(corev1.LabelMetadataName + "=" + f.Namespace + ",istio-injection=enabled")
	for _, pod := range w.Pods {
		if !known[pod.Namespace] {
			meta := metav1.ObjectMeta{Name: pod.Namespace, Labels: f.Labels(corev1.LabelMetadataName + "=" + pod.Namespace)}
			known[pod.Namespace], w.Namespaces = true, append(w.Namespaces, &corev1.Namespace{ObjectMeta: meta})
		}
	}
}

func allBut(key string, values ...string) *metav1.LabelSelector {
	requirement := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: values}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
}

func (w *world) daemons(names string) {
	for name := range strings.FieldsSeq(names) {
		w.runDaemonSet(name, "n0 n1", f.Tolerates(""), f.HostPaths("host=/var/lib/kubelet"), f.Wants("cpu=25m"))
	}
}

func eksAddons(w *world) {
	const system = "kube-system"
	w.daemons("awsnode kubeproxy ebscsinode podidentity")
	w.addon(system, "coredns", "n0 n1", "k8s-app=kube-dns", f.Wants("cpu=100m,memory=70Mi"))
	w.lastAllowsOne(2)
	w.addon(system, "ebscsicontroller", "n0 n1", "app=ebs-csi-controller", f.EmptyDirs("socket-dir=/var/lib/csi/sockets/pluginproxy/"))
	w.lastAllowsOne(2)
	w.addon(system, "metricsserver", "n0", "k8s-app=metrics-server", f.EmptyDirs("tmp-dir=/tmp"))
	w.addon(system, "loadbalancer", "n0 n1", appName+"aws-load-balancer-controller")
	w.lastGuards("", "pods", "services").NamespaceSelector = f.Selector("elbv2.k8s.aws/pod-readiness-gate-inject=enabled")
	w.addMutatingWebhook() // EKS calls those for pod identity and for security groups by URL.
	w.addon(system, "autoscaler", "n1", appName+"aws-cluster-autoscaler")
	w.lastAllowsOne(1)
	w.addon(system, "karpenter", "n0 n1", appName+"karpenter", f.Apart(hostLabel, appName+"karpenter"),
		f.Requires(f.Term("karpenter.sh/nodepool", corev1.NodeSelectorOpDoesNotExist)))
	w.lastAllowsOne(2)
}

func gkeAddons(w *world) {
	const system = "kube-system"
	w.daemons("fluentbit metricsagent pdcsinode netd collector")
	w.addon(system, "kubeproxy", "n0 n1", "component=kube-proxy", f.OwnedBy("Node"), f.Annotated(corev1.MirrorPodAnnotationKey+"=a"))
	w.addon(system, "kubedns", "n0 n1", "k8s-app=kube-dns")
	w.addon(system, "dnsautoscaler", "n0", "k8s-app=kube-dns-autoscaler")
	w.addon(system, "konnectivity", "n0 n1", "k8s-app=konnectivity-agent")
	w.addon(system, "konnectivityautoscaler", "n1", "k8s-app=konnectivity-agent-autoscaler")
	w.addon(system, "eventexporter", "n0", "k8s-app=event-exporter", f.HostPaths("ssl-certs=/etc/ssl/certs"))
	w.addon(system, "defaultbackend", "n1", "k8s-app=glbc")
	w.addon(system, "metricsserver", "n0", "k8s-app=metrics-server", f.EmptyDirs("tmp-dir=/tmp"))
	w.addon("gmp-system", "gmpoperator", "n1", appName+"gmp-operator", f.EmptyDirs("certs=/etc/tls/private"))
	w.lastGuards("monitoring.googleapis.com", "podmonitorings", "rules")
	w.addon("gke-managed-cim", "statemetrics", "n0", appName+"gke-managed-kube-state-metrics", f.OwnedBy("StatefulSet"))
}

func chartAddons(w *world) {
	w.daemons("cilium ciliumenvoy istiocni nodeexporter")
	w.addon("kube-system", "ciliumoperator", "n0 n1", appName+"cilium-operator", f.Apart(hostLabel, appName+"cilium-operator"))
	w.addon("kube-system", "hubbleui", "n0", "k8s-app=hubble-ui", f.EmptyDirs("tmp-dir=/tmp"))
	for _, part := range []string{"cert-manager", "cainjector", "webhook"} {
		w.addon("cert-manager", strings.ReplaceAll(part, "-", ""), "n0", appName+part)
	}
	w.lastGuards("cert-manager.io", "*/*")
	w.addon("ingress-nginx", "ingress", "n0 n1", appName+"ingress-nginx", f.StopsWithin(300), f.Runs("--election-id=ingress-nginx-leader"))
	w.lastAllowsOne(2)
	w.lastGuards("networking.k8s.io", "ingresses")
	w.addon("external-dns", "externaldns", "n1", appName+"external-dns")
	w.addon("istio-system", "istiod", "n1", "app=istiod,sidecar.istio.io/inject=false")
	injector := w.lastGuards("", "pods")
	injector.NamespaceSelector, injector.ObjectSelector = f.Selector("istio-injection=enabled"), allBut("sidecar.istio.io/inject", "false")
	for _, part := range []string{"background", "cleanup", "reports", "admission"} {
		w.addon("kyverno", part, "n0", "app.kubernetes.io/part-of=kyverno,component="+part, f.EmptyDirs("sigstore=/.sigstore"))
	}
	w.lastGuards("", "pods", "pods/ephemeralcontainers").NamespaceSelector = allBut(corev1.LabelMetadataName, "kube-system", "kyverno")

	w.addon("flux-system", "source", "n0", "app=source-controller", f.Runs("--enable-leader-election"), f.EmptyDirs("data=/data,tmp=/tmp"))
	w.addon("keda", "kedametrics", "n1", "app=keda-operator-metrics-apiserver", f.EmptyDirs("temp-vol=/tmp"))
	w.addon("calico-system", "calico", "n0", "k8s-app=calico-kube-controllers")
	w.addon("longhorn-system", "deployer", "n1", "app=longhorn-driver-deployer")
	for _, part := range []string{"recommender", "updater", "admission-controller"} {
		w.addon("kube-system", "vpa"+part[:3], "n1", "app=vpa-"+part)
	}
	for i, part := range []string{"", "-cert-controller", "-webhook"} {
		w.addon("external-secrets", fmt.Sprint("secrets", i), "n1", appName+"external-secrets"+part)
	}
	w.lastGuards("external-secrets.io", "externalsecrets", "secretstores")

	stateful := f.OwnedBy("StatefulSet")
	w.addon("monitoring", "operator", "n0", "app=kube-prometheus-stack-operator")
	w.addon("monitoring", "prometheus", "n1", appName+"prometheus", stateful, f.StopsWithin(600))
	w.addon("monitoring", "alertmanager", "n0", appName+"alertmanager", stateful, f.EmptyDirs("alertmanager-main-db=/alertmanager"))
	w.addon("monitoring", "grafana", "n1", appName+"grafana", f.EmptyDirs("storage=/var/lib/grafana,sc-dashboard-volume=/tmp/dashboards"))
	w.addon("monitoring", "kubestate", "n0", appName+"kube-state-metrics")

	w.addon("argocd", "application", "n0", appName+"argocd-application-controller", stateful, f.EmptyDirs("argocd-home=/home/argocd"))
	w.addon("argocd", "repo", "n1", appName+"argocd-repo-server", f.EmptyDirs("tmp=/tmp,helm-working-dir=/helm-working-dir"))
	for _, part := range []string{"server", "redis", "dex-server", "applicationset-controller", "notifications-controller"} {
		w.addon("argocd", "argo"+part[:3], "n0", appName+"argocd-"+part)
	}

	w.addon("widgets", "widgets", "n1", "control-plane=controller-manager", f.Runs("--leader-elect"))
	w.lastGuards("widgets.example.com", "*")
	w.run("backup", "n0", f.OwnedBy("Job"), func(pod *cluster.Pod) { pod.Finalizers = []string{batchv1.JobTrackingFinalizer} })
	w.Jobs = append(w.Jobs, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "backup"}})
	w.run("api", "n0 n1", f.EmptyDirs("istio-data=/var/lib/istio/data,workload-socket=/var/run/secrets/workload-spiffe-uds,a=/tmp"))
}

func TestTheUsualAddonsGetNoFinding(t *testing.T) {
	with := func(cloud func(*world), more ...func(*world)) func(*world) {
		return func(w *world) {
			w.change.Removal.MaxSurge, w.change.Removal.DrainTimeout = 1, 15*time.Minute
			for _, add := range append(more, cloud, chartAddons) {
				add(w)
			}
			w.addNamespaces()
		}
	}
	byTool := func(w *world) {
		w.change.Removal.Turn, w.change.Removal.Tool = 0, &impact.Tool{Name: "the roll", AtOnce: 1}
		w.change.Scaling.LikeForLike = true
	}
	runCases(t, []checkCase{
		{"on EKS", with(eksAddons), nil},
		{"on GKE", with(gkeAddons), nil},
		{"on EKS, in another tool's roll", with(eksAddons, byTool), nil},
		{"on GKE, in another tool's roll", with(gkeAddons, byTool), nil},
		{"but a user's own do", with(eksAddons, func(w *world) {
			w.run("checkout", "n0")
			w.run("files", "n0 n1", f.EmptyDirs("tmp=/tmp,uploads=/srv/uploads"))
		}), findings{"single-replica checkout": "", "local-data files": "emptyDir"}},
		{"and so do those that carry requests or history", with(gkeAddons, func(w *world) {
			w.addon("edge", "nginx", "n0", appName+"ingress-nginx", f.Runs("--election-id=ingress-nginx-leader"))
			w.addon("istio-system", "gateway", "n0", "app=istio-ingressgateway")
			w.addon("metrics", "history", "n0", appName+"prometheus", f.EmptyDirs("prometheus-main-db=/prometheus"))
		}), findings{"single-replica nginx": "", "single-replica gateway": "", "local-data history": "emptyDir"}},
		{"even if they elect a leader", with(eksAddons, func(w *world) {
			w.addon("edge", "nginx", "n0", appName+"nginx-ingress", f.Runs("-enable-leader-election=true"))
			w.addon("edge", "proxy", "n0", appName+"proxy", f.Runs("--leader-elect"))
			w.lastServes(corev1.ServiceTypeLoadBalancer)
		}), findings{"single-replica nginx": "", "single-replica proxy": ""}},
		{"a budget for a whole namespace makes no pod a replica of another", func(w *world) {
			w.run("checkout", "n0")
			w.run("api", "n0 n1")
			w.protect("all", "", atMost("1", 3, 3))
		}, findings{"single-replica checkout": ""}},
	})
}
