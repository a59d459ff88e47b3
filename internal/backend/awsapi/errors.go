package awsapi

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/redact"
)

// Error is a failed call, in words that name the cause and the fix.
type Error struct {
	text      string
	hint      hint.Kind
	transient bool
	cause     error
	// field is as in backend.SignInError.
	field string
}

// CredentialsField implements backend.SignInError.
func (e *Error) CredentialsField() string { return e.field }

func (e *Error) Error() string { return e.text }

// Explanation is the whole message. It lets callers drop the SDK's wrapping.
func (e *Error) Explanation() string { return e.text }

// Summary implements redact.Summarizer.
func (e *Error) Summary() string {
	if api, answered := errors.AsType[smithy.APIError](e.cause); answered {
		return "AWS answered " + api.ErrorCode()
	}
	return "a call to AWS failed"
}

// Hint implements hint.Hinter.
func (e *Error) Hint() hint.Hint { return hint.Hint{Kind: e.hint} }

// Transient reports whether the same call may succeed later. See package retry.
func (e *Error) Transient() bool { return e.transient }

func (e *Error) Unwrap() error { return e.cause }

// HasCode reports whether AWS answered with one of the codes.
func HasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}

// IsDenied reports a call that the caller's policies do not allow. Each service has its own code for that.
func IsDenied(err error) bool {
	return HasCode(err, "AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
}

// IsValidation reports an Auto Scaling ValidationError that mentions any of
// the fragments. That one code covers many causes.
func IsValidation(err error, fragments ...string) bool {
	return HasCode(err, "ValidationError") && Mentions(err, fragments...)
}

// Mentions reports whether AWS's answer holds any of the fragments, in any case.
func Mentions(err error, fragments ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.ContainsFunc(fragments, func(fragment string) bool {
		return strings.Contains(strings.ToLower(api.ErrorMessage()), strings.ToLower(fragment))
	})
}

// explainer words the errors of the calls that some credentials make.
type explainer struct{ credentials v1.Credentials }

func (e explainer) register(stack *middleware.Stack) error {
	explain := func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if failed, ok := errors.AsType[signInError](err); ok {
			err = failed.explained
		} else if err != nil && ctx.Err() == nil {
			service := strings.ToLower(strings.ReplaceAll(awsmiddleware.GetServiceID(ctx), " ", ""))
			text, advice := describe(service+":"+awsmiddleware.GetOperationName(ctx), e.credentials, err)
			text = redact.Text(text, userDataIn(in.Parameters))
			// While STS is away, the SDK goes on with the old session, and keeps trying for a new one.
			renewing := expired(err) && e.credentials.RoleARN != ""
			err = &Error{text: text, hint: advice, transient: isTransient(err) || renewing, cause: err}
		}
		return out, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("ExplainErrors", explain), middleware.After)
}

// userDataIn returns the user data of a request, which AWS may quote when it refuses it.
func userDataIn(request any) string {
	var data *ec2types.RequestLaunchTemplateData
	switch request := request.(type) {
	case *ec2.CreateLaunchTemplateInput:
		data = request.LaunchTemplateData
	case *ec2.CreateLaunchTemplateVersionInput:
		data = request.LaunchTemplateData
	}
	if data == nil {
		return ""
	}
	return aws.ToString(data.UserData)
}

func describe(action string, credentials v1.Credentials, err error) (string, hint.Kind) {
	api, answered := errors.AsType[smithy.APIError](err)
	request, unsent := errors.AsType[*url.Error](err)
	whose, holder, source := "", "these credentials", "AWS_PROFILE or AWS_ACCESS_KEY_ID"
	if credentials != (v1.Credentials{}) {
		whose, holder, source = " of "+credentials.String(), credentials.String(), "them"
	}
	switch {
	case expired(err) && credentials.RoleARN != "":
		return "the session of " + holder + " has expired, and cannot be renewed; check that STS can be reached, or " +
			signIn(credentials), hint.Retry
	case expired(err):
		return "the AWS credentials" + whose + " have expired; " + signIn(credentials), hint.Retry
	case HasCode(err, "InvalidClientTokenId", "UnrecognizedClientException", "AuthFailure",
		"SignatureDoesNotMatch", "InvalidSignatureException"):
		return "AWS does not accept the credentials" + whose + "; check " + source + ", and that the region is enabled for the account", 0
	case Mentions(err, "not authorized to use launch template", "not authorized to launch instances with this launch template"):
		// The action itself is allowed. AWS tried the template as the caller, and does not say which part of it was denied.
		return fmt.Sprintf("AWS denied %s (%s); these credentials%s need ec2:RunInstances for all that the template names, "+
			"and iam:PassRole for the nodes' role; if a policy demands tags at launch, put them in spec.tags",
			action, denial(api), whose), hint.Retry
	case HasCode(err, "AccessDenied", "AccessDeniedException", "UnauthorizedOperation"):
		return fmt.Sprintf("AWS denied %s (%s); allow that action to %s", action, denial(api), holder), hint.Retry
	case throttled(err):
		return fmt.Sprintf("AWS is still throttling %s", action), hint.RetryLater
	case answered:
		return fmt.Sprintf("AWS refused %s: %s: %s", action, api.ErrorCode(), api.ErrorMessage()), 0
	case unsent:
		host := request.URL
		if address, err := url.Parse(request.URL); err == nil {
			host = address.Scheme + "://" + address.Host
		}
		return fmt.Sprintf("cannot reach AWS at %s (%v); check the network, the region and AWS_ENDPOINT_URL", host, request.Err), 0
	default:
		return fmt.Sprintf("%s failed: %v", action, err), 0
	}
}

// denial returns AWS's reason, without the kilobyte that EC2 appends and only STS can read.
func denial(api smithy.APIError) string {
	reason, _, _ := strings.Cut(api.ErrorMessage(), " Encoded authorization failure message")
	return reason
}

func expired(err error) bool {
	return HasCode(err, "ExpiredToken", "ExpiredTokenException", "RequestExpired")
}
