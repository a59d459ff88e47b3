package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file reads what there is no typed client for: custom resources, and discovery.

// listCustom reads a cluster-scoped custom resource page by page, so that only what decode keeps piles up.
func listCustom[T any](ctx context.Context, c *Client, groupVersion, plural string, decode func([]byte) (T, error)) ([]T, error) {
	type list struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	var objects []T
	err := againIfExpired(func() error {
		objects = nil
		for query := map[string]string{"limit": strconv.Itoa(pageSize)}; ; {
			page, err := getJSON[list](ctx, c, groupVersion+"/"+plural, "list "+plural, query)
			if err != nil {
				return err
			}
			for _, item := range page.Items {
				object, err := decode(item)
				if err != nil {
					return fmt.Errorf("the cluster %s sent %s that cannot be read: %w", c.Name, plural, err)
				}
				objects = append(objects, object)
			}
			if query["continue"] = page.Metadata.Continue; page.Metadata.Continue == "" {
				return nil
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// getJSON gets a list of any kind from a path below /apis. The action words the request in errors.
func getJSON[T any](ctx context.Context, c *Client, path, action string, query map[string]string) (T, error) {
	var reply T
	body, err := read(ctx, func(ctx context.Context) ([]byte, error) {
		request := c.client.Discovery().RESTClient().Get().AbsPath("/apis", path).SetHeader("Accept", "application/json")
		for name, value := range query {
			request = request.Param(name, value)
		}
		result := request.Do(ctx)
		body, _ := result.Raw()
		return body, result.Error()
	})
	if err != nil {
		return reply, c.explain(action, err)
	}
	if err := decodeList(body, &reply); err != nil {
		return reply, fmt.Errorf("the cluster %s was asked to %s, but %w", c.Name, action, err)
	}
	return reply, nil
}
