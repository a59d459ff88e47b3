package admission

import (
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolwright/poolwright/internal/cluster"
)

// costLimit is the API server's own bound on one expression.
const costLimit = 1_000_000

// celEnvironment lacks the functions that Kubernetes adds, so an expression that needs one has no answer.
var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Sets(), ext.TwoVarComprehensions())
})

// unknownOfPod are the fields that cluster.Slim cuts down, or that differ between a pod and its replacement.
var unknownOfPod = []string{
	"metadata.annotations", "metadata.name", "metadata.uid", "metadata.creationTimestamp", "metadata.deletionTimestamp",
	"metadata.deletionGracePeriodSeconds", "metadata.finalizers", "metadata.managedFields", "status",
	"spec.containers", "spec.initContainers", "spec.ephemeralContainers", "spec.volumes", "spec.securityContext",
	"spec.imagePullSecrets", "spec.hostAliases", "spec.dnsConfig", "spec.hostname", "spec.nodeName",
}

// controllerAccounts are the service accounts in kube-system under which the built-in controllers make pods.
var controllerAccounts = map[string]string{
	"ReplicaSet": "replicaset-controller", "StatefulSet": "statefulset-controller", "DaemonSet": "daemon-set-controller",
	"Job": "job-controller", "ReplicationController": "replication-controller",
}

// conditions are a webhook's matchConditions, compiled on first use.
type conditions struct {
	given []admissionv1.MatchCondition
	// programs has a nil for an expression that does not compile.
	programs []cel.Program
}

func (cs *conditions) match(request Request, pod *cluster.Pod) Match {
	if len(cs.given) == 0 {
		return Yes
	}
	for _, condition := range cs.given[len(cs.programs):] {
		cs.programs = append(cs.programs, compile(condition.Expression))
	}
	variables, err := request.variables(pod)
	if err != nil {
		return Maybe
	}
	match := Yes
	for _, program := range cs.programs {
		match = min(match, evaluate(program, variables))
	}
	return match
}

func compile(expression string) cel.Program {
	env, err := celEnvironment()
	if err != nil {
		return nil
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil
	}
	program, err := env.Program(parsed, cel.EvalOptions(cel.OptPartialEval), cel.CostLimit(costLimit))
	if err != nil {
		return nil
	}
	return program
}

func evaluate(program cel.Program, variables cel.PartialActivation) Match {
	if program == nil {
		return Maybe
	}
	result, _, _ := program.Eval(variables) // An error is also in the result.
	switch result {
	case types.True:
		return Yes
	case types.False:
		return No
	default:
		return Maybe
	}
}

// variables returns what is known of a request, and marks the rest as unknown.
func (r Request) variables(pod *cluster.Pod) (cel.PartialActivation, error) {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod.ToV1())
	if err != nil {
		return nil, err
	}
	object["apiVersion"], object["kind"] = "v1", "Pod"
	kind := map[string]any{"group": "", "version": "v1", "kind": "Pod"}
	resource := map[string]any{"group": "", "version": "v1", "resource": "pods"}
	request := map[string]any{
		"operation": string(r.operation), "namespace": pod.Namespace, "name": pod.Name, "dryRun": false,
		"kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
	}
	known := map[string]any{"request": request, "object": nil, "oldObject": nil}
	unknown := []string{"authorizer", "request.uid", "request.options", "request.userInfo.uid", "request.userInfo.extra"}
	setPod := func(variable string) {
		known[variable] = object
		for _, field := range unknownOfPod {
			unknown = append(unknown, variable+"."+field)
		}
	}
	switch r {
	case Create:
		setPod("object")
		unknown = append(unknown, "request.name")
	case Delete:
		setPod("oldObject")
	case Evict:
		kind["group"], kind["kind"] = "policy", "Eviction"
		request["subResource"], request["requestSubResource"] = r.subresource, r.subresource
		metadata := map[string]any{"namespace": pod.Namespace, "name": pod.Name}
		known["object"] = map[string]any{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
		unknown = append(unknown, "object.deleteOptions")
	}
	if name, groups := r.user(pod); name != "" {
		request["userInfo"] = map[string]any{"username": name, "groups": append(groups, "system:authenticated")}
	} else {
		unknown = append(unknown, "request.userInfo")
	}
	return cel.PartialVars(known, patterns(unknown)...)
}

// user returns who makes a request, or "" if that is not known.
func (r Request) user(pod *cluster.Pod) (name string, groups []string) {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case r == Delete:
		return "system:node:" + pod.NodeName, []string{"system:nodes"}
	case r == Create && owner != nil && controllerAccounts[owner.Kind] != "":
		groups = []string{"system:serviceaccounts", "system:serviceaccounts:kube-system"}
		return "system:serviceaccount:kube-system:" + controllerAccounts[owner.Kind], groups
	default:
		return "", nil
	}
}

func patterns(paths []string) []*cel.AttributePatternType {
	var all []*cel.AttributePatternType
	for _, path := range paths {
		names := strings.Split(path, ".")
		pattern := cel.AttributePattern(names[0])
		for _, name := range names[1:] {
			pattern = pattern.QualString(name)
		}
		all = append(all, pattern)
	}
	return all
}
