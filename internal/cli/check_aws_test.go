package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// withOnlyMetadata leaves a metadata server as the one source of credentials, for an EC2 that knows one subnet.
func withOnlyMetadata(t *testing.T, metadata http.HandlerFunc) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	ec2 := func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=instance/") {
			t.Error("EC2 was asked without the instance's key")
		}
		fmt.Fprint(w, `<DescribeSubnetsResponse><subnetSet><item><availabilityZone>us-east-1a</availabilityZone></item></subnetSet>
			</DescribeSubnetsResponse>`)
	}
	for name, handler := range map[string]http.HandlerFunc{"AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata, "AWS_ENDPOINT_URL": ec2} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		t.Setenv(name, server.URL)
	}
	none := filepath.Join(t.TempDir(), "none")
	t.Setenv("AWS_CONFIG_FILE", none)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", none)
}

func TestACheckTriesASilentMetadataServerOnce(t *testing.T) {
	var requests atomic.Int64
	withOnlyMetadata(t, func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		<-r.Context().Done()
	})
	_, err := newAWSLookup().Zones(t.Context(), "us-east-1", []string{"subnet-a"})
	// One is for a token, and one does without.
	if err == nil || !strings.Contains(err.Error(), "no AWS credentials were found") || requests.Load() > 2 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestACheckUsesAnInstancesRole(t *testing.T) {
	// A token does not reach a container that is past the instance's hop limit.
	for name, tokenArrives := range map[string]bool{"with a token": true, "with none": false} {
		t.Run(name, func(t *testing.T) {
			withOnlyMetadata(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.Method == http.MethodPut && !tokenArrives:
					<-r.Context().Done()
				case r.Method == http.MethodPut:
					w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
					fmt.Fprint(w, "token")
				case tokenArrives && r.Header.Get("X-Aws-Ec2-Metadata-Token") != "token":
					w.WriteHeader(http.StatusUnauthorized)
				case strings.HasSuffix(r.URL.Path, "/runner"):
					fmt.Fprint(w, `{"Code": "Success", "AccessKeyId": "instance", "SecretAccessKey": "s", "Expiration": "2100-01-01T00:00:00Z"}`)
				default:
					fmt.Fprint(w, "runner")
				}
			})
			if zones, err := newAWSLookup().Zones(t.Context(), "us-east-1", []string{"subnet-a"}); !slices.Equal(zones, []string{"us-east-1a"}) {
				t.Errorf("got %v (%v)", zones, err)
			}
		})
	}
}
