// Package gcpapi connects to Google Cloud: credentials, retries, operations,
// and errors that say what to do.
package gcpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"
	htransport "google.golang.org/api/transport/http"

	"github.com/poolwright/poolwright/internal/backend/memo"
	"github.com/poolwright/poolwright/internal/poll"
)

const (
	endpointVariable = "POOLWRIGHT_GOOGLE_ENDPOINT"
	tokenVariable    = "GOOGLE_OAUTH_ACCESS_TOKEN" //nolint:gosec // The name of a variable.
)

// Clients reach every project and location, for the length of one command.
type Clients struct {
	Compute *compute.Service
	// Poll is the longest pause between two looks at an operation, or two tries of a call.
	Poll time.Duration

	client        *http.Client
	containerBase string

	// machineTypes is keyed by project, zone and name.
	machineTypes memo.Cache[[3]string, *compute.MachineType]
}

// Connect finds credentials as Google's own tools do.
func Connect(ctx context.Context) (*Clients, error) {
	client, err := SignIn(ctx)
	if err != nil {
		return nil, err
	}
	return New(Endpoint(), client)
}

// SignIn returns a client that adds the credentials, and neither retries nor explains.
func SignIn(ctx context.Context) (*http.Client, error) {
	options := []option.ClientOption{option.WithScopes(compute.CloudPlatformScope), option.WithTelemetryDisabled()}
	if token := strings.TrimSpace(os.Getenv(tokenVariable)); token != "" {
		options = append(options, option.WithTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})))
	}
	// The transport keeps its context, to renew tokens with.
	signed, err := htransport.NewTransport(context.WithoutCancel(ctx), http.DefaultTransport, options...)
	if err != nil {
		return nil, credentialsError(err)
	}
	return &http.Client{Transport: signed}, nil
}

// New returns clients that send through an HTTP client which adds the credentials.
// The endpoint is one base URL for all services, or empty for Google's own.
func New(endpoint string, client *http.Client) (*Clients, error) {
	endpoint = strings.TrimRight(endpoint, "/")
	address, err := url.Parse(endpoint)
	valid := err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
	if endpoint != "" && !valid {
		return nil, fmt.Errorf("%s is not a URL; give one such as http://127.0.0.1:8080, or unset it", endpointVariable)
	}
	c := &Clients{
		Poll:          poll.Longest,
		containerBase: cmp.Or(endpoint, "https://container.googleapis.com") + "/v1beta1/",
	}
	c.client = &http.Client{
		Timeout:   client.Timeout,
		Transport: &transport{next: cmp.Or(client.Transport, http.DefaultTransport), clients: c},
	}
	c.Compute, err = compute.NewService(context.Background(), option.WithHTTPClient(c.client),
		option.WithEndpoint(cmp.Or(endpoint, "https://compute.googleapis.com")+"/compute/v1/"))
	if err != nil {
		return nil, fmt.Errorf("setting up the Compute Engine client: %w", err)
	}
	return c, nil
}

// Container calls GKE's v1beta1 API at a path such as "projects/P/locations/L/clusters/C".
// Body and reply are JSON, and either may be nil. Unlike the generated client,
// it can send false and 0, and carry over fields newer than this program.
func (c *Clients) Container(ctx context.Context, method, path string, body, reply any) error {
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return fmt.Errorf("encoding the request for %s: %w", path, err)
		}
		content = bytes.NewReader(data)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.containerBase+path, content)
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply == nil {
		return nil
	}
	if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
		return fmt.Errorf("the reply of GKE for %s cannot be read: %w", path, err)
	}
	return nil
}
