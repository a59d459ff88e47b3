package backend

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// AccountReader is a backend whose credentials choose the account that it works in.
type AccountReader interface {
	// Account returns that account's ID.
	Account(ctx context.Context) (string, error)
	// ClusterElsewhere says why the cluster with this API server and these nodes is not in the account.
	// It returns "" if it is, or if that cannot be told. The server's address may be empty.
	ClusterElsewhere(ctx context.Context, pool *v1.WorkerPool, server string, nodes []*corev1.Node) (string, error)
}

// SignInError is an error that may be about the credentials which a pool names.
type SignInError interface {
	error
	// CredentialsField returns the field of the pool's block that is at fault, or "" if it is about something else.
	CredentialsField() string
}
