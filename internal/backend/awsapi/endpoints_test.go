package awsapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"

	"github.com/poolwright/poolwright/internal/backend/awsapi"
)

const profiles = `
[profile keys]
aws_access_key_id = first
aws_secret_access_key = dummy

[profile role]
source_profile = keys
role_arn = arn:aws:iam::210987654321:role/poolwright

[profile web]
web_identity_token_file = %s
role_arn = arn:aws:iam::210987654321:role/poolwright

[profile sso]
sso_session = work
sso_account_id = 210987654321
sso_role_name = poolwright

[sso-session work]
sso_region = us-east-1
sso_start_url = https://example.com/start
`

// expiredToken has the SDK renew it before it asks for a role's credentials.
const expiredToken = `{"accessToken": "old", "expiresAt": "2020-01-01T00:00:00Z", "refreshToken":"r", "clientId":"c", "clientSecret": "s"}`

// signInServices answers as STS, SSO and SSO's OIDC service do.
func signInServices(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/token":
		fmt.Fprint(w, `{"accessToken": "new", "expiresIn": 3600}`)
	case "/federation/credentials":
		fmt.Fprint(w, `{"roleCredentials": {"accessKeyId": "local", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4102444800000}}`)
	default:
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>local</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"))
	}
}

// keepLocal fails the test for any request that is not for loopback, and lets none leave.
func keepLocal(t *testing.T) func(*config.LoadOptions) error {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a request was for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("HTTP_PROXY", proxy.URL)
	// Go reads those only once, which an earlier test may have made it do.
	return config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.Proxy = func(r *http.Request) (*url.URL, error) {
			if r.URL.Hostname() == "127.0.0.1" {
				return nil, nil
			}
			return url.Parse(proxy.URL)
		}
	}))
}

func writeFile(t *testing.T, path, text string) string {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSigningInKeepsToTheChosenEndpoints(t *testing.T) {
	for _, variables := range []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS AWS_ENDPOINT_URL_SSO AWS_ENDPOINT_URL_SSO_OIDC"} {
		for _, profile := range []string{"role", "web", "sso", ""} {
			t.Run(variables+"/"+profile, func(t *testing.T) {
				for _, entry := range os.Environ() {
					if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
						t.Setenv(name, "")
						_ = os.Unsetenv(name)
					}
				}
				services, home := httptest.NewServer(http.HandlerFunc(signInServices)), t.TempDir()
				defer services.Close()
				for name := range strings.FieldsSeq(variables) {
					t.Setenv(name, services.URL)
				}
				token := writeFile(t, filepath.Join(home, "token"), "jwt")
				for name, value := range map[string]string{
					"HOME": home, "USERPROFILE": home, "AWS_EC2_METADATA_DISABLED": "true",
					"AWS_CONFIG_FILE":             writeFile(t, filepath.Join(home, "config"), fmt.Sprintf(profiles, token)),
					"AWS_SHARED_CREDENTIALS_FILE": filepath.Join(home, "credentials"),
					"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "arn:aws:iam::210987654321:role/poolwright",
				} {
					t.Setenv(name, value)
				}
				cached, err := ssocreds.StandardCachedTokenFilepath("work")
				if err != nil || !strings.HasPrefix(cached, home) {
					t.Fatalf("the token's cache is %q (%v)", cached, err)
				}
				writeFile(t, cached, expiredToken)

				cfg, err := awsapi.LoadConfig(t.Context(), profile, "us-east-1", keepLocal(t), config.WithRetryMaxAttempts(1))
				if err != nil {
					t.Fatal(err)
				}
				if got, err := cfg.Credentials.Retrieve(t.Context()); err != nil || got.AccessKeyID != "local" {
					t.Errorf("got the key %q (%v)", got.AccessKeyID, err)
				}
			})
		}
	}
}
