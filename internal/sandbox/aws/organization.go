package awssim

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox"
)

// Organization serves several accounts at one endpoint. As on AWS, the request's access key chooses the
// account, and one that it has not issued is refused. A Cloud that is served alone takes any key.
//
// Users and roles may make every call in their own account. Only a role's trust policy is modelled.
type Organization struct {
	mu    sync.Mutex
	keys  map[string]*principal
	roles map[string]assumableRole // by ARN
	// anyone, if set, is the user of every key that has not been issued.
	anyone *principal
}

// principal is whoever has signed a request.
type principal struct {
	cloud *Cloud
	// organization is nil for the user of a Cloud that is served alone.
	organization *Organization
	arn, id      string
	// The rest is set for a role's session.
	role, token string
	expires     time.Time
}

type assumableRole struct {
	cloud   *Cloud
	trusted []string
	// externalID, if set, is what the trust policy's condition on sts:ExternalId demands.
	externalID string
}

// NewOrganization returns one that has issued no key.
func NewOrganization() *Organization {
	return &Organization{keys: map[string]*principal{}, roles: map[string]assumableRole{}}
}

// AddUser gives an account a user, whose name is also its access key, and returns the user's ARN.
func (o *Organization) AddUser(account *Cloud, name string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.keys[name] = &principal{cloud: account, organization: o, arn: account.account.iamARN("user/" + name), id: "AIDA" + strings.ToUpper(name)}
	return o.keys[name].arn
}

// AddRole gives an account a role, or changes whom it trusts, and returns its ARN. It trusts the users and roles
// with these ARNs, and all of an account for arn:aws:iam::ID:root. Sessions that have begun go on until they expire.
func (o *Organization) AddRole(account *Cloud, name string, trusted ...string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	arn := account.account.iamARN("role/" + name)
	o.roles[arn] = assumableRole{cloud: account, trusted: trusted}
	return arn
}

// RequireExternalID adds a condition to the trust policy of a role.
func (o *Organization) RequireExternalID(roleARN, id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	role := o.roles[roleARN]
	role.externalID = id
	o.roles[roleARN] = role
}

// AcceptAnyKey takes each long-term key that has not been issued for that of a user of the account, so that any dummy will do.
func (o *Organization) AcceptAnyKey(account *Cloud) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.anyone = &principal{cloud: account, organization: o, arn: account.account.userARN(), id: "AIDASANDBOX"}
}

// Serves reports whether the request is signed for AWS.
func (o *Organization) Serves(r *http.Request) bool {
	_, _, signed := credentialScope(r)
	return signed
}

type principalKey struct{}

// ServeHTTP passes a call to the account of its access key.
func (o *Organization) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	key, _, _ := strings.Cut(credential, "/")
	o.mu.Lock()
	caller := cmp.Or(o.keys[key], o.anyone)
	o.mu.Unlock()
	if caller == nil || caller.token != r.Header.Get("X-Amz-Security-Token") {
		refuseKey(w, r)
		return
	}
	caller.cloud.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), principalKey{}, caller)))
}

func refuseKey(w http.ResponseWriter, r *http.Request) {
	_, name, _ := credentialScope(r)
	s := serviceOf(r, name)
	failure := errorCode{http.StatusForbidden, "InvalidClientTokenId"}.with("The security token included in the request is invalid.")
	switch name {
	case "ec2":
		failure = errorCode{http.StatusUnauthorized, "AuthFailure"}.with("AWS was not able to validate the provided access credentials")
	case "eks":
		failure.Code = "UnrecognizedClientException"
	case "ssm":
		failure.Status, failure.Code = http.StatusBadRequest, "UnrecognizedClientException"
	}
	s.reply(w, request{id: rand.Text()}, nil, failure)
}

func (c *Cloud) callerOf(r *http.Request) *principal {
	if caller, ok := r.Context().Value(principalKey{}).(*principal); ok {
		return caller
	}
	return &principal{cloud: c, arn: c.account.userARN(), id: "AIDASANDBOX"}
}

func (p *principal) checkExpiry() error {
	if p.role != "" && !p.cloud.account.options.Now().Before(p.expires) {
		return sandbox.ErrExpiredToken
	}
	return nil
}

// beginSession returns the key of a new session of a role, or nil if there is no such role or it does not trust the caller.
func (p *principal) beginSession(in assumeRoleInput, expires time.Time) (key string, session *principal) {
	roleARN, name := in.RoleArn, in.RoleSessionName
	o := p.organization
	if o == nil {
		return "", nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	role := o.roles[roleARN]
	isCaller := func(arn string) bool { return arn == p.arn || arn == p.role || arn == p.cloud.account.iamARN("root") }
	if !slices.ContainsFunc(role.trusted, isCaller) || (role.externalID != "" && role.externalID != in.ExternalID) {
		return "", nil
	}
	roleName := roleARN[strings.LastIndex(roleARN, "/")+1:]
	key = "ASIA" + rand.Text()[:16]
	o.keys[key] = &principal{
		cloud: role.cloud, organization: o, role: roleARN, token: rand.Text(), expires: expires,
		arn: "arn:aws:sts::" + role.cloud.AccountID() + ":assumed-role/" + roleName + "/" + name,
		id:  "AROA" + strings.ToUpper(roleName) + ":" + name,
	}
	return key, o.keys[key]
}
