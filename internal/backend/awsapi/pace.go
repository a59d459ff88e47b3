package awsapi

import (
	"context"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// pacer keeps EC2's writes within the token bucket that each action has in an account's region. Finding that
// rate by being throttled would have everything else in the account throttled too.
type pacer map[string]*rate.Limiter

// The sizes and rates are from https://docs.aws.amazon.com/ec2/latest/devguide/ec2-api-throttling.html.
func newPacer() pacer {
	bucket := func(size int, perSecond rate.Limit) *rate.Limiter {
		return rate.NewLimiter(perSecond, size*9/10) // The rest allows for requests that arrive closer together than they left.
	}
	return pacer{
		"CreateLaunchTemplate":         bucket(50, 5),
		"DeleteLaunchTemplate":         bucket(50, 5),
		"DeleteLaunchTemplateVersions": bucket(50, 5),
		"CreateLaunchTemplateVersion":  bucket(100, 5),
		"CreateTags":                   bucket(100, 10),
		"DeleteTags":                   bucket(100, 10),
	}
}

// register paces each attempt, since a retry costs a token too.
func (p pacer) register(stack *middleware.Stack) error {
	wait := func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if bucket := p[awsmiddleware.GetOperationName(ctx)]; bucket != nil {
			if err := bucket.Wait(ctx); err != nil {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, err
			}
		}
		return next.HandleFinalize(ctx, in)
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Pace", wait), "Retry", middleware.After)
}
