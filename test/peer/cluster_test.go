//go:build peer

package peer

import (
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/poolwright/poolwright/test/harness"
)

// cluster is a control plane, with users that have only the roles in deploy/rbac.
type cluster struct {
	*harness.ControlPlane
	// planner and applier are the paths of their kubeconfigs.
	planner, applier string
}

// idleClusters lends each cluster to one test at a time, since a cluster has
// one Lease. They are started on first use.
var idleClusters chan *cluster

var controlPlanes = flag.Int("control-planes", 2, "how many control planes the tests take turns on")

var atExit struct {
	sync.Mutex
	cleanups []func()
}

func TestMain(m *testing.M) {
	flag.Parse()
	idleClusters = make(chan *cluster, *controlPlanes)
	for range cap(idleClusters) {
		idleClusters <- &cluster{}
	}
	harness.Main(m)
	for _, cleanup := range slices.Backward(atExit.cleanups) {
		cleanup()
	}
}

// lasting is a test whose cleanups wait for the end of all tests.
type lasting struct{ *testing.T }

func (lasting) Cleanup(cleanup func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.cleanups = append(atExit.cleanups, cleanup)
}

func borrowCluster(t *testing.T) *cluster {
	c := <-idleClusters
	t.Cleanup(func() { idleClusters <- c })
	if c.ControlPlane == nil {
		started := cluster{ControlPlane: harness.StartControlPlane(lasting{t})}
		started.addRoles(t, "deploy/rbac/plan.yaml")
		started.addRoles(t, "deploy/rbac/apply.yaml")
		started.planner = started.addUser(t, "planner", []string{"poolwright-plan"}, nil)
		started.applier = started.addUser(t, "applier", []string{"poolwright-plan", "poolwright-apply"}, map[string]string{
			"poolwright-lease": metav1.NamespaceSystem, "poolwright-events": metav1.NamespaceDefault,
		})
		*c = started
	}
	return c
}

func (c *cluster) addRoles(t *testing.T, path string) {
	file := must(os.Open(harness.RepoPath(t, path)))(t)
	defer file.Close()
	for documents := yaml.NewYAMLToJSONDecoder(file); ; {
		var role rbacv1.Role
		err := documents.Decode(&role)
		if errors.Is(err, io.EOF) {
			return
		}
		check(t, err)
		if role.Kind == "Role" {
			must(c.Client.RbacV1().Roles(role.Namespace).Create(t.Context(), &role, create))(t)
		} else {
			must(c.Client.RbacV1().ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: role.ObjectMeta, Rules: role.Rules}, create))(t)
		}
	}
}

// addUser returns the path of the new user's kubeconfig. Roles holds each one's namespace.
func (c *cluster) addUser(t *testing.T, name string, clusterRoles []string, roles map[string]string) string {
	ctx, accounts, rbac := t.Context(), c.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem), c.Client.RbacV1()
	must(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named(name)}, create))(t)
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: metav1.NamespaceSystem, Name: name}}
	for _, role := range clusterRoles {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: named(name + "-" + role), Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}}
		must(rbac.ClusterRoleBindings().Create(ctx, binding, create))(t)
	}
	for role, namespace := range roles {
		binding := &rbacv1.RoleBinding{ObjectMeta: named(name + "-" + role), Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role}}
		must(rbac.RoleBindings(namespace).Create(ctx, binding, create))(t)
	}
	return c.signIn(t, metav1.NamespaceSystem, name)
}

// signIn returns the path of a kubeconfig with a service account's token.
func (c *cluster) signIn(t *testing.T, namespace, name string) string {
	token := must(c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, create))(t)
	config := must(clientcmd.LoadFromFile(c.Kubeconfig))(t)
	config.AuthInfos["rig"].Token = token.Status.Token
	path := filepath.Join(filepath.Dir(c.Kubeconfig), name)
	check(t, clientcmd.WriteToFile(*config, path))
	return path
}

var (
	create     metav1.CreateOptions
	everything metav1.ListOptions
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is used as must(call())(t), since a call with two results can have no other argument beside it.
func must[V any](value V, err error) func(*testing.T) V {
	return func(t *testing.T) V {
		t.Helper()
		check(t, err)
		return value
	}
}

const patience = harness.AwaitTimeout

var await = harness.Await
