package history

import (
	"cmp"
	"net/url"
	"os"
	"strings"
)

// inJob stands between who started a CI job and its address.
const inJob = " in "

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
		return actor + inJob + job
	}
	return job
}

// person tells apart those who share a Kubernetes user. It leaves out a job's address and a controller's pod, which change with each try.
func (e Entry) person() string {
	who, _, _ := strings.Cut(e.Origin, inJob)
	if e.Command == Controller || strings.Contains(who, "://") {
		return ""
	}
	return who
}
