package v1

import "strings"

// Credentials say how to sign in to an AWS account. The zero value stands for those of the environment.
type Credentials struct {
	Profile, RoleARN string
}

// String returns them as a message names them, such as "the profile staging".
func (c Credentials) String() string {
	switch {
	case c.RoleARN != "" && c.Profile != "":
		return "the role " + c.RoleARN + " through the profile " + c.Profile
	case c.RoleARN != "":
		return "the role " + c.RoleARN
	case c.Profile != "":
		return "the profile " + c.Profile
	default:
		return "the default credentials"
	}
}

// RoleAccount returns the ID of the role's account, or "" if there is no role.
func (c Credentials) RoleAccount() string {
	if parts := strings.Split(c.RoleARN, ":"); len(parts) > 4 {
		return parts[4]
	}
	return ""
}

// Label returns a short name for their account: the role's account ID, else the profile, else "default".
func (c Credentials) Label() string {
	switch {
	case c.RoleARN != "":
		return c.RoleAccount()
	case c.Profile != "":
		return c.Profile
	default:
		return "default"
	}
}

// Credentials returns those that the block names.
func (a *AWS) Credentials() Credentials { return Credentials{Profile: a.Profile, RoleARN: a.RoleARN} }

// SetCredentials makes the block name these.
func (a *AWS) SetCredentials(c Credentials) { a.Profile, a.RoleARN = c.Profile, c.RoleARN }

// WithoutCredentials returns the identity as it is stored. Within one account or one cluster, that tells resources apart.
func (id Identity) WithoutCredentials() Identity {
	id.Credentials = Credentials{}
	return id
}

var (
	roleToAssumePattern = lazyRegexp(`^arn:aws[a-z-]*:iam::\d{12}:role/([!-~]+/)?[\w+=,.@-]{1,64}$`)
	profileNamePattern  = lazyRegexp(`^[^\s\pC\[\]]([^\pC\[\]]*[^\s\pC\[\]])?$`)
)

// Validate returns the faults in the credentials of the block at a path.
func (c Credentials) Validate(at Path) []Fault {
	var check checker
	check.credentials(at, &AWS{Profile: c.Profile, RoleARN: c.RoleARN})
	return check.faults
}

func (c *checker) credentials(at Path, a *AWS) {
	c.matches(at.Child("profile"), a.Profile, profileNamePattern, "use a name that aws configure list-profiles prints")
	c.matches(at.Child("roleARN"), a.RoleARN, roleToAssumePattern, "use a role's ARN, as in arn:aws:iam::123456789012:role/poolwright")
	account := a.Credentials().RoleAccount()
	if roleToAssumePattern().MatchString(a.RoleARN) && a.AccountID != "" && account != a.AccountID {
		c.fail(at.Child("roleARN"), "is in the account "+account+", and accountID is "+a.AccountID, "correct one of them")
	}
}
