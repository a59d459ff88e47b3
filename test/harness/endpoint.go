package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"golang.org/x/oauth2"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/asg"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/eks"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/backend/gke"
	"github.com/poolwright/poolwright/internal/backend/ocean"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/backend/soletenant"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/sandbox"
)

// endpoint is where stand-ins for the clouds are served. Its clients read no
// environment and no files, so tests can run in parallel and cannot find a real account.
type endpoint struct {
	url       string
	transport http.RoundTripper
	// poll and timeout are the engine's. A zero timeout means its default.
	poll, timeout time.Duration
}

// inMemory keeps the program's own pace, which costs nothing on a fake clock.
func inMemory(clouds ...sandbox.Cloud) endpoint {
	return endpoint{url: "http://sandbox.invalid", transport: sandbox.Transport(clouds...), poll: poll.Longest}
}

// onLoopback polls fast, since a test with a socket runs on the real clock.
func onLoopback(t T, url string) endpoint {
	transport := &http.Transport{MaxIdleConnsPerHost: 32}
	t.Cleanup(transport.CloseIdleConnections)
	return endpoint{url: url, transport: transport, poll: 5 * time.Millisecond, timeout: time.Minute}
}

// serve serves clouds on loopback until the test ends.
func serve(t T, clouds ...sandbox.Cloud) endpoint {
	t.Helper()
	server, err := sandbox.Start(0, clouds...)
	Must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return onLoopback(t, server.URL)
}

// DefaultKey is the access key of a pool that names no profile. That of any other is its profile's name.
const DefaultKey = "test"

func (e endpoint) awsConfig(_ context.Context, profile, region string) (aws.Config, error) {
	return aws.Config{
		Region:       region,
		BaseEndpoint: &e.url,
		Credentials:  credentials.NewStaticCredentialsProvider(cmp.Or(profile, DefaultKey), "test", ""),
		HTTPClient:   &http.Client{Transport: e.transport},
	}, nil
}

func (e endpoint) awsClients(region string) *awsapi.Clients {
	cfg, _ := e.awsConfig(context.Background(), "", region) // It reads nothing, and so cannot fail.
	return awsapi.New(cfg)
}

func (e endpoint) googleClients() (*gcpapi.Clients, error) {
	token := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "test"})
	clients, err := gcpapi.New(e.url, &http.Client{Transport: &oauth2.Transport{Source: token, Base: e.transport}})
	if err != nil {
		return nil, err
	}
	clients.Poll = e.poll
	return clients, nil
}

func (e endpoint) spotClient(account string) *spotapi.Client {
	client := spotapi.New(e.url, "test", account, &http.Client{Transport: e.transport})
	client.Poll = e.poll
	return client
}

// engine returns an engine with every backend. It reads sources anew for each command.
func (e endpoint) engine(sources *bootstrap.Sources) *engine.Engine {
	connector := &awsapi.Connector{Load: e.awsConfig}
	open := func(ctx context.Context, place v1.Place) (backend.Backend, error) {
		clients, err := connector.Connect(ctx, place.Location, place.Credentials)
		if err != nil {
			return nil, err
		}
		return e.open(place, clients, *sources)
	}
	return &engine.Engine{Open: open, Poll: e.poll, Timeout: e.timeout}
}

func (e endpoint) open(place v1.Place, clients *awsapi.Clients, sources bootstrap.Sources) (backend.Backend, error) {
	switch place.Backend {
	case v1.BackendASG:
		return asg.New(clients, sources), nil
	case v1.BackendEKS:
		return eks.New(clients, sources), nil
	case v1.BackendOcean:
		return ocean.New(e.spotClient(place.Account), clients, sources), nil
	}
	google, err := e.googleClients()
	switch {
	case err != nil:
		return nil, err
	case place.Backend == v1.BackendGKE:
		return gke.New(google, place, sources), nil
	case place.Backend == v1.BackendCompute:
		return soletenant.New(google, place), nil
	}
	return nil, fmt.Errorf("the harness has no backend %q", place.Backend)
}
