package awssim

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

type callerIdentity struct{ Account, Arn, UserID string }

func getCallerIdentity(r *region, req request) (any, error) {
	return callerIdentity{Account: r.options.AccountID, Arn: req.caller.arn, UserID: req.caller.id}, req.decode(&none{})
}

type assumeRoleInput struct {
	RoleArn         string `form:",required"`
	RoleSessionName string `form:",required"`
	DurationSeconds *int
	ExternalID      string
}

type assumeRoleOutput struct {
	Credentials struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
	AssumedRoleUser struct{ Arn, AssumedRoleID string }
}

var (
	sessionNamePattern = sim.LazyRegexp(`^[\w+=,.@-]{2,64}$`)
	externalIDPattern  = sim.LazyRegexp(`^[\w+=,.@:/-]{2,}$`)
)

// assumeRole takes every role to have IAM's default MaxSessionDuration of an hour, which is also the limit of role chaining.
func assumeRole(r *region, req request) (any, error) {
	var in assumeRoleInput
	if err := req.decode(&in); err != nil {
		return nil, err
	}
	length := time.Hour
	if in.DurationSeconds != nil {
		length = time.Duration(*in.DurationSeconds) * time.Second
	}
	switch {
	case !sessionNamePattern().MatchString(in.RoleSessionName):
		return nil, invalid("The value %q at 'roleSessionName' does not satisfy its constraints.", in.RoleSessionName)
	case in.ExternalID != "" && (!externalIDPattern().MatchString(in.ExternalID) || len(in.ExternalID) > 1224):
		return nil, invalid("The value %q at 'externalId' does not satisfy its constraints.", in.ExternalID)
	case length < 15*time.Minute:
		return nil, invalid("The value at 'durationSeconds' must be at least 900.")
	case length > time.Hour:
		return nil, invalid("The requested DurationSeconds exceeds the MaxSessionDuration set for this role.")
	}
	key, session := req.caller.beginSession(in, r.now.Add(length).Truncate(time.Second))
	if session == nil {
		// STS does not tell a role that is missing from one that does not trust the caller.
		return nil, errorCode{http.StatusForbidden, "AccessDenied"}.with(
			fmt.Sprintf("User: %s is not authorized to perform: sts:AssumeRole on resource: %s", req.caller.arn, in.RoleArn))
	}
	var out assumeRoleOutput
	out.Credentials.AccessKeyID, out.Credentials.SecretAccessKey = key, rand.Text()
	out.Credentials.SessionToken, out.Credentials.Expiration = session.token, session.expires
	out.AssumedRoleUser.Arn, out.AssumedRoleUser.AssumedRoleID = session.arn, session.id
	return out, nil
}
