package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/hint"
)

const (
	// sessionName shows in CloudTrail, and a trust policy may demand it.
	sessionName = "poolwright"
	// sessionLength is the longest that every role allows, also when another role assumes it.
	sessionLength = time.Hour
)

// Connector makes clients. Those for one region and the same credentials share a cache, which renews them. The zero value is ready.
type Connector struct {
	// Load returns the configuration of a profile, or for "" that of the environment. Default: LoadConfig.
	Load func(ctx context.Context, profile, region string) (aws.Config, error)
	// ExternalID is sent with each role that is assumed. No file can set it, so a trust policy can rely on it.
	ExternalID string

	mu      chanlock.Mutex
	configs map[configKey]aws.Config
	// pacers holds one for each configKey.
	pacers sync.Map
}

// configKey has the region, so that one whose STS is away or not enabled holds up no other.
type configKey struct {
	region      string
	credentials v1.Credentials
}

// LoadConfig finds credentials and endpoints as every AWS tool does. A profile wins over keys in the environment.
func LoadConfig(ctx context.Context, profile, region string, more ...func(*config.LoadOptions) error) (cfg aws.Config, err error) {
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = time.Minute
		t.MaxIdleConnsPerHost = 32
	})
	cfg, err = config.LoadDefaultConfig(ctx, append([]func(*config.LoadOptions) error{
		config.WithRegion(region), config.WithSharedConfigProfile(profile), config.WithHTTPClient(transport), config.WithLogger(logging.Nop{}),
		signInAtEndpointOf(&cfg),
	}, more...)...)
	return cfg, err
}

// Connect returns the clients of a region. A profile or a role signs in at the first call, so that one account does not hold up another.
func (c *Connector) Connect(ctx context.Context, region string, credentials v1.Credentials) (*Clients, error) {
	cfg, err := c.Config(ctx, region, credentials)
	if err != nil {
		return nil, err
	}
	// Asking now gives one message, where each parallel call would give its own.
	if credentials == (v1.Credentials{}) {
		if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
			return nil, err
		}
	}
	pace, _ := c.pacers.LoadOrStore(configKey{region, credentials}, newPacer())
	return newClients(cfg, credentials, pace.(pacer)), nil
}

// Config returns what Connect makes its clients from. It makes no request.
func (c *Connector) Config(ctx context.Context, region string, credentials v1.Credentials) (aws.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.config(ctx, region, credentials)
}

func (c *Connector) config(ctx context.Context, region string, credentials v1.Credentials) (cfg aws.Config, err error) {
	key := configKey{region, credentials}
	if cfg, known := c.configs[key]; known {
		return cfg, nil
	}
	if credentials.RoleARN == "" {
		if cfg, err = c.load(ctx, credentials.Profile, region); err != nil {
			return cfg, configError(credentials.Profile, err)
		}
	} else {
		if cfg, err = c.config(ctx, region, v1.Credentials{Profile: credentials.Profile}); err != nil {
			return cfg, err
		}
		cfg.Credentials = c.assumeRole(cfg, credentials.RoleARN)
	}
	cfg.Credentials = explainingProvider{cfg.Credentials, credentials, c.ExternalID}
	if c.configs == nil {
		c.configs = map[configKey]aws.Config{}
	}
	c.configs[key] = cfg
	return cfg, nil
}

func (c *Connector) load(ctx context.Context, profile, region string) (aws.Config, error) {
	if c.Load != nil {
		return c.Load(ctx, profile, region)
	}
	return LoadConfig(ctx, profile, region)
}

func (c *Connector) assumeRole(base aws.Config, roleARN string) aws.CredentialsProvider {
	base.Retryer = newRetryer
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(base), roleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = sessionName, sessionLength
		if c.ExternalID != "" {
			o.ExternalID = &c.ExternalID
		}
	})
	return aws.NewCredentialsCache(provider) // It renews a session some minutes before its end.
}

// explainingProvider words the failure to get or renew credentials.
type explainingProvider struct {
	aws.CredentialsProvider
	credentials v1.Credentials
	externalID  string
}

// signInError is that failure. It hides AWS's own answer, which a caller would take for the answer to its call.
type signInError struct{ explained *Error }

func (e signInError) Error() string { return e.explained.text }
func (e signInError) Unwrap() error { return e.explained }

func (p explainingProvider) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := p.CredentialsProvider.Retrieve(ctx)
	if err == nil || ctx.Err() != nil {
		return found, err
	}
	// It is what the role is assumed with that has failed.
	if inner, ok := errors.AsType[signInError](err); ok {
		text := fmt.Sprintf("the role %s cannot be assumed: %s", p.credentials.RoleARN, inner)
		return found, signInError{&Error{text: text, transient: inner.explained.transient, field: cmp.Or(inner.explained.field, p.field())}}
	}
	text, advice := p.describe(err)
	return found, signInError{&Error{text: text, hint: advice, transient: isTransient(err) && !foundNone(err), field: p.field()}}
}

// InvalidateCredentials is how the SDK has its cache renew credentials that AWS has rejected.
func (p explainingProvider) InvalidateCredentials(rejected aws.Credentials) {
	if cache, ok := p.CredentialsProvider.(*aws.CredentialsCache); ok {
		cache.InvalidateCredentials(rejected)
	}
}

func (p explainingProvider) field() string {
	switch {
	case p.credentials.RoleARN != "":
		return "roleARN"
	case p.credentials.Profile != "":
		return "profile"
	default:
		return ""
	}
}

// foundNone reports that there are no credentials at all. The SDK tries instance metadata last, so the error is about that.
func foundNone(err error) bool { return strings.Contains(err.Error(), "no EC2 IMDS role found") }

func (p explainingProvider) describe(err error) (string, hint.Kind) {
	role, base := p.credentials.RoleARN, v1.Credentials{Profile: p.credentials.Profile}
	api, _ := errors.AsType[smithy.APIError](err)
	switch {
	case foundNone(err) && base.Profile != "":
		return fmt.Sprintf("the AWS profile %s has no credentials; set them up, as with aws configure --profile %[1]s", base.Profile), 0
	case foundNone(err):
		return "no AWS credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", 0
	case role != "" && IsDenied(err):
		condition := ""
		if p.externalID != "" {
			condition = " with the external ID " + p.externalID
		}
		return fmt.Sprintf("the role %s cannot be assumed with %s (%s); check the ARN, that the role trusts that caller%s, "+
			"and that the caller is allowed sts:AssumeRole", role, base, api.ErrorMessage(), condition), 0
	case role != "":
		text, advice := describe("sts:AssumeRole", base, err)
		return fmt.Sprintf("the role %s cannot be assumed: %s", role, text), advice
	case base.Profile != "":
		cause := err.Error()
		if api != nil {
			cause = api.ErrorCode() + ": " + api.ErrorMessage()
		}
		return fmt.Sprintf("the AWS profile %s cannot sign in (%s); check it in ~/.aws/config, or %s", base.Profile, cause, signIn(base)), 0
	default:
		return fmt.Sprintf("the AWS credentials cannot be loaded (%v); %s", err, signIn(base)), 0
	}
}

func signIn(credentials v1.Credentials) string {
	if credentials.Profile != "" {
		return "sign in again, as with aws sso login --profile " + credentials.Profile
	}
	return "sign in again, as with aws sso login"
}

func configError(profile string, err error) error {
	missing, isMissing := errors.AsType[config.SharedConfigProfileNotExistError](err)
	switch {
	case profile == "":
		return fmt.Errorf("the AWS configuration cannot be read: %w; check AWS_PROFILE and ~/.aws/config", err)
	case isMissing && missing.Profile == profile:
		fix := "add it to ~/.aws/config, or name one that aws configure list-profiles prints"
		return &Error{field: "profile", text: fmt.Sprintf("there is no AWS profile %s; %s", profile, fix)}
	default:
		return &Error{field: "profile", text: fmt.Sprintf("the AWS profile %s cannot be used: %v; check it in ~/.aws/config", profile, err)}
	}
}
