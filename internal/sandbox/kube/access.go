package kubesim

import (
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
)

const (
	accessReviews = "selfsubjectaccessreviews"
	userReviews   = "selfsubjectreviews"
)

// User is the name by which the cluster knows its client.
const User = "sandbox-admin"

// Permission is a verb on a resource, as RBAC names them.
type Permission struct{ Verb, Resource string }

// Deny takes these permissions from the client, and gives back all others. Watches are not refused.
func (c *Cluster) Deny(permissions ...Permission) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.denied = permissions
}

func (c *Cluster) allows(permission Permission) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.Contains(c.denied, permission)
}

func (c *Cluster) review(review *authorizationv1.SelfSubjectAccessReview) *authorizationv1.SelfSubjectAccessReview {
	asked := review.Spec.ResourceAttributes
	review.Status.Allowed = c.allows(Permission{asked.Verb, asked.Resource})
	return review
}
