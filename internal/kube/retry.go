package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/net"

	"github.com/poolwright/poolwright/internal/poll"
)

// read makes a request whose whole reply is in hand when it returns. If its connection is dropped, client-go tries again.
func read[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	return retryRead(ctx, isTransientReply, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return request(ctx)
	})
}

// openStream makes a request whose body is read later, and which so must set its own time limit.
func openStream[T any](ctx context.Context, request func() (T, error)) (T, error) {
	return retryRead(ctx, func(err error) bool { return isTransientReply(err) || isDropped(err) }, request)
}

func isTransientReply(err error) bool {
	return isTransient(err) && errors.As(err, new(apierrors.APIStatus))
}

func isDropped(err error) bool {
	return net.IsConnectionReset(err) || net.IsProbableEOF(err) || net.IsHTTP2ConnectionLost(err)
}

// retryRead outlasts errors that would otherwise be taken for an unreachable cluster. A server that does not answer gets no second try.
func retryRead[T any](ctx context.Context, mayPass func(error) bool, request func() (T, error)) (reply T, err error) {
	const attempts = 4
	tried := 0
	err = poll.Until(ctx, time.Second, func() (bool, error) {
		reply, err = request()
		tried++
		if tried < attempts && mayPass(err) {
			return false, nil
		}
		return true, err
	})
	return reply, err
}
