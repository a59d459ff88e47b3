// Package kube is everything that Poolwright does to a Kubernetes cluster:
// reading it, taking its Lease, editing nodes, and draining them. It knows
// nothing of clouds or rollouts.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/redact"
	"github.com/poolwright/poolwright/internal/retry"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // Kubeconfigs may name it.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// callTimeout bounds one request, so that an unreachable cluster is soon reported.
const callTimeout = 30 * time.Second

// The errors of a kubeconfig that names no cluster.
var (
	ErrNoKubeconfig     = errors.New("there is no kubeconfig")
	ErrNoCurrentContext = errors.New("the kubeconfig has no current context")
)

// NoCluster reports an error that only says that the user has chosen no cluster.
func NoCluster(err error) bool {
	return errors.Is(err, ErrNoKubeconfig) || errors.Is(err, ErrNoCurrentContext)
}

// Client is a connection to one cluster.
type Client struct {
	// Name is the kubeconfig context, for messages.
	Name string
	// Cluster is the name of that context's cluster, and Server its address. Only Connect sets them.
	Cluster, Server string
	// OwnNode names the node that this process runs on, if any.
	OwnNode string

	client    kubernetes.Interface
	leases    coordinationclient.LeasesGetter
	namespace string
	// leaseHeld, if set, ends when the Lease is lost or cannot be renewed.
	leaseHeld atomic.Pointer[context.Context]
	shared    sharedLease
	// editingHistory keeps the runs of one process from conflicting with each other.
	editingHistory chanlock.Mutex
	cache          objectCache
	interner       cluster.Interner
}

// New wraps a clientset.
func New(name string, client kubernetes.Interface) *Client {
	return &Client{Name: name, client: client, leases: client.CoordinationV1(), namespace: metav1.NamespaceDefault}
}

// Connect reads a kubeconfig as kubectl does. An empty path or context means
// the usual one. It makes no request.
func Connect(path, contextName string) (*Client, error) {
	rules := loadingRules(path)
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be read: %w", err)
	}
	contextName = cmp.Or(contextName, file.CurrentContext)
	switch {
	case len(file.Contexts) == 0:
		return nil, ErrNoKubeconfig
	case contextName == "":
		return nil, ErrNoCurrentContext
	case file.Contexts[contextName] == nil:
		return nil, fmt.Errorf("the kubeconfig has no context %s", contextName)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's context %s cannot be used: %w", contextName, err)
	}
	c, err := ForConfig(contextName, config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's context %s cannot be used: %w", contextName, err)
	}
	c.Cluster, c.Server = file.Contexts[contextName].Cluster, config.Host
	c.namespace = cmp.Or(file.Contexts[contextName].Namespace, c.namespace)
	return c, nil
}

// LoadConfig returns the config and namespace of the kubeconfig or, in a pod
// that has none, the pod's own.
func LoadConfig(path string) (config *rest.Config, namespace string, err error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loadingRules(path), &clientcmd.ConfigOverrides{})
	config, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("%w, and this is not a pod; set KUBECONFIG, or pass --kubeconfig", ErrNoKubeconfig)
	} else if err != nil {
		return nil, "", fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	namespace, _, err = loader.Namespace()
	return config, namespace, err
}

func loadingRules(path string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = path, nil
	return rules
}

// ForConfig returns a client for a config. It makes no request.
func ForConfig(name string, config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.Burst = "poolwright", 100, 200
	config.ContentType = runtime.ContentTypeProtobuf
	config.WarningHandler = rest.NoWarnings{}
	config.Dial = (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	if !config.DisableCompression {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fastGzip{next} })
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return noEvictionRetryAfter{next} })
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := New(name, client)
	// A renewal that queued behind hundreds of node patches would lose the Lease.
	config.QPS, config.RateLimiter = -1, nil
	if c.leases, err = coordinationclient.NewForConfig(config); err != nil {
		return nil, err
	}
	return c, nil
}

// noEvictionRetryAfter keeps client-go from sleeping on a refused eviction. The
// drain watches the budget, and knows better when to ask again.
type noEvictionRetryAfter struct{ next http.RoundTripper }

func (p noEvictionRetryAfter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.next.RoundTrip(request)
	if err == nil && strings.HasSuffix(request.URL.Path, "/eviction") {
		response.Header.Del("Retry-After")
	}
	return response, err
}

// ID returns what tells this cluster from every other.
func (c *Client) ID(ctx context.Context) (string, error) {
	system, err := read(ctx, func(ctx context.Context) (*corev1.Namespace, error) {
		return c.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	})
	if err != nil {
		return "", c.explain("get namespaces", err)
	}
	return string(system.UID), nil
}

// Secret returns one key of a Secret.
func (c *Client) Secret(ctx context.Context, ref v1.SecretRef) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	namespace := cmp.Or(ref.Namespace, c.namespace)
	secret, err := c.client.CoreV1().Secrets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster %s has no Secret %s/%s", c.Name, namespace, ref.Name)
	} else if err != nil {
		return nil, c.explain("get secrets in "+namespace, err)
	}
	return SecretKey(secret, ref.Key)
}

// SecretKey returns one key of a Secret that has been read.
func SecretKey(secret *corev1.Secret, key string) ([]byte, error) {
	value, ok := secret.Data[key]
	if !ok {
		return nil, fmt.Errorf("the Secret %s/%s has no key %s", secret.Namespace, secret.Name, key)
	}
	return value, nil
}

// explain words a failed request, given as RBAC would name it.
func (c *Client) explain(request string, err error) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	worded := func(what string) error {
		return redact.WithSummary(fmt.Errorf("the cluster %s %s: %w", c.Name, what, err), "the cluster "+what)
	}
	switch {
	case apierrors.IsForbidden(err):
		return worded("does not let these credentials " + request)
	case apierrors.IsUnauthorized(err):
		return worded("does not accept the credentials, which may have expired")
	case answered && isTransient(err):
		return retry.Transient(worded("failed to " + request))
	case answered:
		return worded("failed to " + request)
	default:
		return retry.Transient(worded("cannot be reached"))
	}
}
