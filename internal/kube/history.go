package kube

import (
	"context"
	"encoding/json"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	clientretry "k8s.io/client-go/util/retry"
)

// HistoryName is that of the ConfigMap in kube-system that holds the history. It is shared by every release.
const HistoryName = "poolwright-history"

// History returns the stored entries, by key.
func (c *Client) History(ctx context.Context) (map[string]string, error) {
	stored, err := c.readConfigMap(ctx, metav1.NamespaceSystem, HistoryName)
	if stored == nil {
		return nil, err
	}
	return stored.Data, nil
}

// EditHistory sets the keys that edit returns, and removes those whose values are nil. If another
// writer comes between, it calls edit again. It needs no Lease, since a run that has lost that must still say so.
func (c *Client) EditHistory(ctx context.Context, edit func(stored map[string]string) map[string]*string) error {
	c.editingHistory.Lock()
	defer c.editingHistory.Unlock()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	configMaps := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	err := clientretry.RetryOnConflict(clientretry.DefaultRetry, func() error {
		stored, err := configMaps.Get(ctx, HistoryName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			// RBAC can limit an apply to one name. With entries in it, one would remove those of another that came first.
			stored, err = configMaps.Apply(ctx, corev1apply.ConfigMap(HistoryName, metav1.NamespaceSystem), applyOptions)
		}
		if err != nil {
			return err
		}
		unchanged := map[string]string{"resourceVersion": stored.ResourceVersion}
		patch, err := json.Marshal(map[string]any{"metadata": unchanged, "data": edit(stored.Data)})
		if err == nil {
			_, err = configMaps.Patch(ctx, HistoryName, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
	if err != nil {
		return c.explain("get, create and patch the ConfigMap kube-system/"+HistoryName, err)
	}
	return nil
}

// User returns the name by which the API server knows the credentials.
func (c *Client) User(ctx context.Context) (string, error) {
	review, err := c.client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", c.explain("create selfsubjectreviews", err)
	}
	return review.Status.UserInfo.Username, nil
}
