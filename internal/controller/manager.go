package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/kube"
)

const (
	// controllerName names the leader election Lease, and the source of events.
	controllerName = "poolwright-controller"
	// stopTimeout leaves a job the time to uncordon its nodes and give up the cluster's Lease.
	stopTimeout = 50 * time.Second
)

// Options configure Run.
type Options struct {
	Namespace string
	// NodeName is the node that this process runs on, if any.
	NodeName    string
	LeaderElect bool
	// MetricsAddress and ProbeAddress are where to listen; "0" is nowhere.
	MetricsAddress, ProbeAddress string
	// DriftInterval is the longest pause between two passes.
	DriftInterval time.Duration
	Open          Opener
	// Version is Poolwright's, for the history.
	Version string
}

// Run serves the namespace until the context ends or leadership is lost. The
// process must then end, since another may lead.
func Run(ctx context.Context, config *rest.Config, options Options, logs io.Writer) error {
	log := logr.FromSlogHandler(slog.NewTextHandler(logs, nil))
	ctrllog.SetLogger(log)
	klog.SetLogger(log)

	cluster, err := kube.ForConfig(config.Host, config)
	if err != nil {
		return err
	}
	cluster.OwnNode = options.NodeName
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.Burst = controllerName, 100, 200
	mgr, err := manager.New(config, manager.Options{
		Cache:                         cache.Options{DefaultNamespaces: map[string]cache.Config{options.Namespace: {}}},
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.ProbeAddress,
		LeaderElection:                options.LeaderElect,
		LeaderElectionID:              controllerName,
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(stopTimeout),
	})
	if err != nil {
		return err
	}
	// This client opens no watch, so all its requests can have a timeout.
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second
	direct, err := client.New(config, client.Options{Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	c := newController(options, direct, mgr.GetEventRecorder(controllerName), cluster, log)
	synced, err := c.watch(ctx, mgr.GetCache())
	if err != nil {
		return err
	}
	errs := []error{mgr.Add(c), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("watches", synced)}
	for _, collector := range c.metrics.collectors() {
		errs = append(errs, ctrlmetrics.Registry.Register(collector))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// watch wakes the controller on changes, and returns a check that the informers
// have synced. They cache only metadata, so no Secret's data is kept in memory.
func (c *controller) watch(ctx context.Context, informers cache.Informers) (healthz.Checker, error) {
	kinds := []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("Secret"), gvkOf(v1.KindPoolDefaults)}
	for _, kind := range v1.ResourceKinds() {
		kinds = append(kinds, gvkOf(kind))
	}
	var all []cache.Informer
	for _, kind := range kinds {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		informer, err := informers.GetInformer(ctx, object)
		if meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("the cluster does not know the kind %s; install the CRDs in deploy/crds", kind.Kind)
		} else if err != nil {
			return nil, fmt.Errorf("watching each %s: %w", kind.Kind, err)
		}
		if _, err := informer.AddEventHandler(c.handler(kind.Kind)); err != nil {
			return nil, err
		}
		all = append(all, informer)
	}
	return func(*http.Request) error {
		if slices.ContainsFunc(all, func(informer cache.Informer) bool { return !informer.HasSynced() }) {
			return errors.New("the watches have not begun")
		}
		return nil
	}, nil
}

func (c *controller) handler(kind string) toolscache.ResourceEventHandler {
	changed := func(object any) {
		id, err := toolscache.DeletionHandlingObjectToName(object)
		unusedSecret := kind == "Secret" && err == nil && !c.usesSecret(id.Name)
		if !unusedSecret {
			c.wake()
		}
	}
	return toolscache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(before, after any) {
		if needsPass(kind, before.(metav1.Object), after.(metav1.Object)) {
			changed(after)
		}
	}}
}

// needsPass is false for an update of status alone, which the controller itself makes.
func needsPass(kind string, before, after metav1.Object) bool {
	if kind == "Secret" && before.GetResourceVersion() != after.GetResourceVersion() {
		return true // A Secret has no generation.
	}
	return before.GetUID() != after.GetUID() ||
		before.GetGeneration() != after.GetGeneration() ||
		!before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp()) ||
		!maps.Equal(before.GetAnnotations(), after.GetAnnotations()) ||
		!slices.Equal(before.GetFinalizers(), after.GetFinalizers())
}
