package awsapi_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
)

func TestTheClientsOfOneAccountStayWithinEC2sBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket, throttled := rate.NewLimiter(5, 50), 0
		server := smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) {
			if !bucket.Allow() {
				throttled++
			}
			return httptest.NewRecorder().Result(), nil
		})
		connector := &awsapi.Connector{Load: func(_ context.Context, _, region string) (aws.Config, error) {
			keys := credentials.NewStaticCredentialsProvider("test", "test", "")
			return aws.Config{Region: region, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: server, Credentials: keys}, nil
		}}
		started := time.Now()
		for range 2 {
			clients, err := connector.Connect(t.Context(), "us-east-1", v1.Credentials{})
			if err != nil {
				t.Fatal(err)
			}
			for range 100 {
				request := &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("web"), LaunchTemplateData: &types.RequestLaunchTemplateData{}}
				if _, err := clients.EC2.CreateLaunchTemplate(t.Context(), request); err != nil {
					t.Fatal(err)
				}
			}
		}
		if took, least := time.Since(started), 30*time.Second; throttled > 0 || took > least+2*time.Second {
			t.Errorf("%d calls found the bucket empty, and all took %s; want none, and about %s", throttled, took, least)
		}
	})
}
