package history

import (
	"cmp"
	"net/url"
	"os"
)

// Login returns user@host for this process.
func Login() string {
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), "poolwright") + "@" + host
}

// origin names the CI job that this process is part of, and who started that. Elsewhere it is Login.
func origin() string {
	job := cmp.Or(os.Getenv("CI_JOB_URL"), os.Getenv("BUILDKITE_BUILD_URL"), os.Getenv("CIRCLE_BUILD_URL"), os.Getenv("BUILD_URL"))
	if run := os.Getenv("GITHUB_RUN_ID"); run != "" {
		job = os.Getenv("GITHUB_SERVER_URL") + "/" + os.Getenv("GITHUB_REPOSITORY") + "/actions/runs/" + run
	}
	address, err := url.Parse(job)
	if err != nil || address.Host == "" {
		return Login()
	}
	// Its other parts may hold a password or a token.
	job = (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	if actor := cmp.Or(os.Getenv("GITHUB_TRIGGERING_ACTOR"), os.Getenv("GITHUB_ACTOR"), os.Getenv("GITLAB_USER_LOGIN")); actor != "" {
		return actor + " in " + job
	}
	return job
}
