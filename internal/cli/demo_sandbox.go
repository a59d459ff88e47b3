package cli

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/price"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// demoBadImage boots and joins the cluster, but every pod crashes on it.
const demoBadImage = "ami-0bad0000000000002"

// demoSandbox is the simulated cloud and cluster that the demo runs in.
type demoSandbox struct {
	server  *sandbox.Server
	cluster *kubesim.Cluster
}

func startDemoSandbox() (*demoSandbox, error) {
	// Things take a moment, so that there is progress to see.
	cloud := awssim.New(awssim.Options{LaunchDelay: 400 * time.Millisecond})
	cloud.PublishImage(awssim.Image{ID: demoBadImage, Name: "pods-crash"})
	server, err := sandbox.Start(0, cloud)
	if err != nil {
		return nil, err
	}
	delays := kubesim.Options{BootDelay: 400 * time.Millisecond, PodStartDelay: 300 * time.Millisecond, PodStopDelay: 200 * time.Millisecond}
	simulated := &demoSandbox{server: server, cluster: kubesim.New(cloud, delays)}
	simulated.cluster.SetFaults(crashOnBadImage)
	return simulated, nil
}

func crashOnBadImage(_ *corev1.Pod, on sandbox.Machine) kubesim.Fault {
	if on.Image != demoBadImage {
		return kubesim.Fault{}
	}
	return kubesim.Fault{RestartEvery: 300 * time.Millisecond}
}

func (s *demoSandbox) close() error {
	s.cluster.Close()
	return s.server.Close()
}

// connectors are built by hand, because the default ones would bring in the
// user's credentials, kubeconfig and proxy.
func (s *demoSandbox) connectors() connectors {
	return connectors{
		cluster: func(string) (*kube.Client, error) { return kube.New("demo", s.cluster.Client()), nil },
		aws: func(_ context.Context, region string, _ v1.Credentials) (*awsapi.Clients, error) {
			return awsapi.New(s.awsConfig(region)), nil
		},
		prices: priceAccess{aws: func(_ context.Context, region string, _ v1.Credentials) (aws.Config, error) {
			return s.awsConfig(region), nil
		}},
	}
}

func (s *demoSandbox) awsConfig(region string) aws.Config {
	return aws.Config{
		Region:       region,
		BaseEndpoint: &s.server.URL,
		Credentials:  credentials.NewStaticCredentialsProvider("sandbox", "sandbox", ""),
		HTTPClient:   &http.Client{Transport: &http.Transport{}},
	}
}

// demoPrices uses no cache, and waits so long that a busy machine shows the same.
func demoPrices() pricesFlag { return pricesFlag{options: price.Options{Wait: time.Minute}} }

func (s *demoSandbox) startWorkloads(ctx context.Context) error {
	if err := s.cluster.Settle(ctx); err != nil {
		return err
	}
	err := s.cluster.Add(
		kubesim.Workload{Namespace: "shop", Name: "api", Replicas: 6, MinAvailable: 5, CPU: "250m", Memory: "512Mi"},
		kubesim.Workload{Namespace: "shop", Name: "checkout", Replicas: 2, CPU: "250m", NodeSelector: map[string]string{"tier": "frontend"}},
		kubesim.Workload{Namespace: "shop", Name: "mailer", CPU: "100m"},
	)
	return errors.Join(err, s.cluster.Settle(ctx))
}
