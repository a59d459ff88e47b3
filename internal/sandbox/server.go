// Package sandbox holds what the simulated clouds share: a loopback server, the
// environment that points real clients at it, an in-memory transport, a call log and injected faults.
//
// The simulations follow each cloud's documented behaviour and import nothing
// else of Poolwright, so they cannot share its mistakes.
package sandbox

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// The region and the account that Env points clients at.
const (
	AWSRegion   = "us-east-1"
	SpotAccount = "act-12345678"
)

// Cloud is a simulation that shares a server with others.
type Cloud interface {
	http.Handler
	// Serves reports whether the request is meant for this cloud.
	Serves(r *http.Request) bool
}

// Server serves simulated clouds on loopback.
type Server struct {
	// URL is the endpoint of every cloud, such as http://127.0.0.1:4566.
	URL string

	http *http.Server
}

// Start serves the clouds on 127.0.0.1. Port 0 picks a free port.
func Start(port int, clouds ...Cloud) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("start the sandbox: %w; choose another port, or 0 for any free one", err)
	}
	s := &Server{
		URL:  "http://" + listener.Addr().String(),
		http: &http.Server{Handler: route(clouds), ReadHeaderTimeout: time.Minute},
	}
	go func() { _ = s.http.Serve(listener) }() // Serve returns when Close is called.
	return s, nil
}

func route(clouds []Cloud) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, cloud := range clouds {
			if cloud.Serves(r) {
				cloud.ServeHTTP(w, r)
				return
			}
		}
		http.Error(w, "no simulated cloud serves this request; sign it with the sandbox's dummy credentials", http.StatusNotFound)
	}
}

// Close stops the server and cuts its connections.
func (s *Server) Close() error { return s.http.Close() }

// Env returns the KEY=value pairs that point clients at the server. They also
// override the settings that could lead a client to a real account. An empty
// value means that the variable must not be set.
func (s *Server) Env() []string {
	env := []string{"AWS_ENDPOINT_URL=" + s.URL}
	for _, service := range []string{"AUTO_SCALING", "EC2", "EKS", "IAM", "PRICING", "SSM", "STS"} {
		env = append(env, "AWS_ENDPOINT_URL_"+service+"=")
	}
	return append(env,
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=",
		"AWS_PROFILE=",
		"AWS_DEFAULT_PROFILE=",
		"AWS_SESSION_TOKEN=",
		"AWS_ACCESS_KEY_ID=sandbox",
		"AWS_SECRET_ACCESS_KEY=sandbox",
		"AWS_REGION="+AWSRegion,
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",

		"POOLWRIGHT_GOOGLE_ENDPOINT="+s.URL,
		"GOOGLE_OAUTH_ACCESS_TOKEN=sandbox",
		"GOOGLE_APPLICATION_CREDENTIALS=",
		// Google's Terraform provider reads these. It asks a metadata server even when it has a token.
		"GCE_METADATA_HOST="+strings.TrimPrefix(s.URL, "http://"),
		"GOOGLE_CONTAINER_CUSTOM_ENDPOINT="+s.URL+"/v1/",
		"GOOGLE_COMPUTE_CUSTOM_ENDPOINT="+s.URL+"/compute/v1/",

		"POOLWRIGHT_SPOT_ENDPOINT="+s.URL,
		"SPOTINST_TOKEN=sandbox",
		"SPOTINST_ACCOUNT="+SpotAccount,
		"SPOTINST_CREDENTIALS_FILE="+os.DevNull,
		"SPOTINST_CREDENTIALS_PROFILE=",
	)
}

// Exports returns Env as lines for a POSIX shell. They also hide the user's
// kubeconfig, or an apply would take the Lease of a real cluster.
func (s *Server) Exports() string {
	var exports strings.Builder
	var unset []string
	for _, pair := range append(s.Env(), "KUBECONFIG="+os.DevNull) {
		if key, value, _ := strings.Cut(pair, "="); value == "" {
			unset = append(unset, key)
		} else {
			exports.WriteString("export " + pair + "\n")
		}
	}
	return exports.String() + "unset " + strings.Join(unset, " ") + "\n"
}
