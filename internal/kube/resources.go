package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// metadataOnly asks for no specs, which may hold user data.
const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

// Resources returns the metadata of Poolwright's custom resources in every namespace. A cluster without the CRDs has none.
func Resources(ctx context.Context, c *Client) ([]metav1.PartialObjectMetadata, error) {
	api := c.client.Discovery().RESTClient()
	if api == nil {
		return nil, nil // The demo's cluster is in memory.
	}
	get := func(accept, path string) ([]byte, error) {
		return read(ctx, func(ctx context.Context) ([]byte, error) {
			result := api.Get().AbsPath("/apis", v1.APIVersion, path).SetHeader("Accept", accept).Do(ctx)
			body, _ := result.Raw()
			return body, result.Error()
		})
	}
	// Discovery needs no role, whereas a list is forbidden before it is found not to exist.
	if _, err := get("application/json", ""); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, c.explain("discover "+v1.APIVersion, err)
	}
	var resources []metav1.PartialObjectMetadata
	for _, kind := range v1.ResourceKinds() {
		plural := strings.ToLower(kind) + "s"
		body, err := get(metadataOnly, plural)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, c.explain("list "+plural+"."+v1.Group, err)
		}
		var list metav1.PartialObjectMetadataList
		if err := decodeList(body, &list); err != nil {
			return nil, fmt.Errorf("the cluster %s was asked to list %s, but %w", c.Name, plural, err)
		}
		for _, item := range list.Items {
			item.Kind = kind
			resources = append(resources, item)
		}
	}
	return resources, nil
}
