package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
)

// These names are shared by every release.
const (
	// storeName is that of the one ConfigMap in kube-system. It has a key for each unfinished rollout, and goes with the last.
	storeName = "poolwright-rollouts"
	// secretNamespace holds nothing else, since whoever may write Secrets in a namespace can get its service accounts' tokens.
	secretNamespace = "poolwright-rollouts"
	secretKey       = "data"
)

var applyOptions = metav1.ApplyOptions{FieldManager: "poolwright", Force: true}

// Stored returns all that unfinished rollouts keep in the cluster, by key.
func (c *Client) Stored(ctx context.Context) (map[string][]byte, error) {
	stored, err := c.readConfigMap(ctx, metav1.NamespaceSystem, storeName)
	if stored == nil {
		return nil, err
	}
	return stored.BinaryData, nil
}

// readConfigMap returns nil if there is none.
func (c *Client) readConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	stored, err := read(ctx, func(ctx context.Context) (*corev1.ConfigMap, error) {
		return c.client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, c.explain("get the ConfigMap "+namespace+"/"+name, err)
	}
	return stored, nil
}

// Store sets these keys, and leaves the others.
func (c *Client) Store(ctx context.Context, values map[string][]byte) error {
	return c.write(ctx, "create and patch configmaps in kube-system", func(ctx context.Context) error {
		err := c.patchStore(ctx, values)
		if apierrors.IsNotFound(err) {
			// Unlike a plain create, RBAC can limit an apply to one name.
			first := corev1apply.ConfigMap(storeName, metav1.NamespaceSystem).WithBinaryData(values)
			_, err = c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Apply(ctx, first, applyOptions)
		}
		return err
	})
}

// patchStore removes the keys whose values are nil.
func (c *Client) patchStore(ctx context.Context, values map[string][]byte) error {
	patch, err := json.Marshal(map[string]map[string][]byte{"binaryData": values})
	if err == nil {
		_, err = c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Patch(ctx, storeName, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// Unstore removes those of the keys that are there.
func (c *Client) Unstore(ctx context.Context, keys ...string) error {
	stored, err := c.readConfigMap(ctx, metav1.NamespaceSystem, storeName)
	if stored == nil {
		return err
	}
	removals := map[string][]byte{}
	for _, key := range keys {
		if stored.BinaryData[key] != nil {
			removals[key] = nil
		}
	}
	if len(removals) == 0 {
		return nil
	}
	return c.write(ctx, "patch and delete configmaps in kube-system", func(ctx context.Context) error {
		if len(removals) == len(stored.BinaryData) {
			unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &stored.ResourceVersion}}
			err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(ctx, storeName, unchanged)
			if !apierrors.IsConflict(err) {
				return unlessNotFound(err)
			}
		}
		return unlessNotFound(c.patchStore(ctx, removals))
	})
}

// StoreSecret is Store for a value that is secret.
func (c *Client) StoreSecret(ctx context.Context, key string, value []byte) error {
	return c.write(ctx, "create and patch secrets in "+secretNamespace, func(ctx context.Context) error {
		secret := corev1apply.Secret(key, secretNamespace).WithData(map[string][]byte{secretKey: value})
		_, err := c.client.CoreV1().Secrets(secretNamespace).Apply(ctx, secret, applyOptions)
		if !apierrors.IsNotFound(err) {
			return err
		}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: secretNamespace}}
		if _, err := c.client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("the namespace is missing, and cannot be created: %w", err)
		}
		_, err = c.client.CoreV1().Secrets(secretNamespace).Apply(ctx, secret, applyOptions)
		return err
	})
}

// StoredSecret returns nil if there is none.
func (c *Client) StoredSecret(ctx context.Context, key string) ([]byte, error) {
	secret, err := read(ctx, func(ctx context.Context) (*corev1.Secret, error) {
		return c.client.CoreV1().Secrets(secretNamespace).Get(ctx, key, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, c.explain("get secrets in "+secretNamespace, err)
	}
	return secret.Data[secretKey], nil
}

// UnstoreSecret is Unstore for a value that is secret.
func (c *Client) UnstoreSecret(ctx context.Context, key string) error {
	return c.write(ctx, "delete secrets in "+secretNamespace, func(ctx context.Context) error {
		return unlessNotFound(c.client.CoreV1().Secrets(secretNamespace).Delete(ctx, key, metav1.DeleteOptions{}))
	})
}

// write makes a change, if the Lease is still ours. Request is as RBAC would name it.
func (c *Client) write(ctx context.Context, request string, change func(context.Context) error) error {
	if err := c.CheckLease(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := change(ctx); err != nil {
		return c.explain(request, err)
	}
	return nil
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
