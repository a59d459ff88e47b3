package gcpapi

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// This file tells what the environment has chosen, without a request.

const fileVariable = "GOOGLE_APPLICATION_CREDENTIALS"

// Endpoint returns the base URL that the environment gives all services, or "" for Google's own.
func Endpoint() string { return os.Getenv(endpointVariable) }

// Caller changes with the environment's choice of credentials. It may hold a secret, and is empty if the environment has made none.
func Caller() string {
	stored, _ := os.ReadFile(gcloudFile()) // Google's library passes over a file that it cannot read.
	return os.Getenv(fileVariable) + strings.TrimSpace(os.Getenv(tokenVariable)) + string(stored)
}

// gcloudFile is where "gcloud auth application-default login" writes. Google's library does not export it.
func gcloudFile() string {
	const name = "application_default_credentials.json"
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "gcloud", name)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".config", "gcloud", name)
}

// SignInWithoutMetadataServer is SignIn, but does not look for an instance's service account. Away from Google, that may take seconds.
func SignInWithoutMetadataServer(ctx context.Context) (*http.Client, error) {
	if Caller() == "" {
		return nil, errors.New("no Google credentials were found")
	}
	return SignIn(ctx)
}
