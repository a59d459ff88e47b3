package kube_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/poolwright/poolwright/internal/kube"
)

func TestResourcesNeedARoleOnlyWhereTheCRDsAreInstalled(t *testing.T) {
	for name, c := range map[string]struct {
		discovery, list int
		want            string
	}{
		"no CRDs, and no role": {http.StatusNotFound, http.StatusForbidden, ""},
		"CRDs, and no role":    {http.StatusOK, http.StatusForbidden, "does not let these credentials list workerpools.poolwright.dev"},
		"CRDs, and a role":     {http.StatusOK, http.StatusOK, "WorkerPool a/web"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/apis/poolwright.dev/v1":
				w.WriteHeader(c.discovery)
			case "/apis/poolwright.dev/v1/workerpools":
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(c.list)
				fmt.Fprint(w, `{"kind": "PartialObjectMetadataList",
					"items": [{"kind": "PartialObjectMetadata", "metadata": {"namespace": "a", "name": "web"}}]}`)
			default:
				http.NotFound(w, r)
			}
		}))
		client, err := kube.ForConfig("test", &rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		resources, err := kube.Resources(t.Context(), client)
		server.Close()
		got := ""
		for _, r := range resources {
			got += r.Kind + " " + r.Namespace + "/" + r.Name
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || (c.want == "" && got != "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
