package admission

import (
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/poolwright/poolwright/internal/cluster"
)

// refuseSecurity applies the Pod Security level that the namespace's labels enforce. The API server's
// own defaults and exemptions cannot be read.
func (c *Chain) refuseSecurity(pod *cluster.Pod) []Refusal {
	namespace := c.namespaces[pod.Namespace]
	if namespace == nil || namespace.Labels[api.EnforceLevelLabel] == "" {
		return nil
	}
	if c.podSecurity == nil {
		// "latest" is the server's version, which may be older than the library's.
		var latest *api.Version
		if server, err := version.ParseGeneric(c.snapshot.ServerVersion); err == nil {
			latest = new(api.MajorMinorVersion(int(server.Major()), int(server.Minor())))
		}
		c.podSecurity, _ = policy.NewEvaluator(policy.DefaultChecks(), latest) // It fails only on checks that are malformed.
	}
	// A label that is not valid gives the strictest policy, as it does in the API server.
	levels, _ := api.PolicyToEvaluate(namespace.Labels, api.Policy{Enforce: api.LevelVersion{Version: api.LatestVersion()}})
	result := policy.AggregateCheckResults(c.podSecurity.EvaluatePod(levels.Enforce, &pod.ObjectMeta, pod.Spec))
	if result.Allowed {
		return nil
	}
	return []Refusal{{
		"its namespace enforces the Pod Security level " + string(levels.Enforce.Level) + ", which forbids " + result.ForbiddenReason(),
		"make its pods meet that level, or relax the namespace's label " + api.EnforceLevelLabel,
	}}
}
