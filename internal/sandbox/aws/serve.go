package awssim

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// service is one AWS API.
type service struct {
	protocol                   protocol
	throttled, denied, expired errorCode
	operations                 map[string]operation
}

type operation func(*region, request) (any, error)

// op adapts a typed handler. Its input struct is the list of what is modelled.
func op[In, Out any](handle func(*region, In) (Out, error)) operation {
	return func(r *region, req request) (any, error) {
		var in In
		if err := req.decode(&in); err != nil {
			return nil, err
		}
		return handle(r, in)
	}
}

// none is the input or result of an operation that has none.
type none struct{}

// services is keyed by signing name.
var services = map[string]*service{
	"ec2": {
		protocol:  ec2Query{},
		throttled: errorCode{503, "RequestLimitExceeded"},
		denied:    errorCode{403, "UnauthorizedOperation"},
		expired:   errorCode{400, "RequestExpired"},
		operations: map[string]operation{
			"CreateLaunchTemplate":           op((*region).createLaunchTemplate),
			"CreateLaunchTemplateVersion":    op((*region).createLaunchTemplateVersion),
			"CreateTags":                     op((*region).createEC2Tags),
			"DeleteLaunchTemplate":           op((*region).deleteLaunchTemplate),
			"DeleteLaunchTemplateVersions":   op((*region).deleteLaunchTemplateVersions),
			"DeleteTags":                     op((*region).deleteEC2Tags),
			"DescribeImages":                 op((*region).describeImages),
			"DescribeInstanceAttribute":      op((*region).describeInstanceAttribute),
			"DescribeInstanceTypeOfferings":  op((*region).describeOfferings),
			"DescribeInstanceTypes":          op((*region).describeInstanceTypes),
			"DescribeInstances":              op((*region).describeInstances),
			"DescribeLaunchTemplateVersions": op((*region).describeLaunchTemplateVersions),
			"DescribeLaunchTemplates":        op((*region).describeLaunchTemplates),
			"DescribeSecurityGroups":         op((*region).describeSecurityGroups),
			"DescribeSpotPriceHistory":       op((*region).describeSpotPrices),
			"DescribeSubnets":                op((*region).describeSubnets),
			"DescribeVolumes":                op((*region).describeVolumes),
			"GetInstanceMetadataDefaults":    op((*region).getMetadataDefaults),
			"ModifyLaunchTemplate":           op((*region).modifyLaunchTemplate),
		},
	},
	"autoscaling": {
		protocol:  awsQuery{},
		throttled: errorCode{400, "Throttling"},
		denied:    errorCode{403, "AccessDenied"},
		expired:   errorCode{403, "ExpiredToken"},
		operations: map[string]operation{
			"AttachLoadBalancerTargetGroups":      op((*region).attachTargetGroups),
			"AttachLoadBalancers":                 op((*region).attachLoadBalancers),
			"CreateAutoScalingGroup":              op((*region).createGroup),
			"CreateLaunchConfiguration":           op((*region).createConfiguration),
			"CreateOrUpdateTags":                  op((*region).createGroupTags),
			"DeleteAutoScalingGroup":              op((*region).deleteGroup),
			"DeleteTags":                          op((*region).deleteGroupTags),
			"DescribeAutoScalingGroups":           op((*region).describeGroups),
			"DescribeLaunchConfigurations":        op((*region).describeConfigurations),
			"DescribeLifecycleHooks":              op((*region).describeLifecycleHooks),
			"DescribeNotificationConfigurations":  op((*region).describeNotifications),
			"DescribePolicies":                    op((*region).describePolicies),
			"DescribeScalingActivities":           op((*region).describeActivities),
			"DescribeScheduledActions":            op((*region).describeScheduledActions),
			"DescribeWarmPool":                    op((*region).describeWarmPool),
			"DetachLoadBalancerTargetGroups":      op((*region).detachTargetGroups),
			"EnableMetricsCollection":             op((*region).enableMetrics),
			"PutLifecycleHook":                    op((*region).putLifecycleHook),
			"PutNotificationConfiguration":        op((*region).putNotification),
			"PutScalingPolicy":                    op((*region).putScalingPolicy),
			"PutScheduledUpdateGroupAction":       op((*region).putScheduledAction),
			"ResumeProcesses":                     op((*region).resumeProcesses),
			"SetDesiredCapacity":                  op((*region).setDesiredCapacity),
			"SetInstanceProtection":               op((*region).setInstanceProtection),
			"SuspendProcesses":                    op((*region).suspendProcesses),
			"TerminateInstanceInAutoScalingGroup": op((*region).terminateInstance),
			"UpdateAutoScalingGroup":              op((*region).updateGroup),
		},
	},
	"iam": {
		protocol:   awsQuery{},
		throttled:  errorCode{400, "Throttling"},
		denied:     errorCode{403, "AccessDenied"},
		expired:    errorCode{403, "ExpiredToken"},
		operations: map[string]operation{"ListInstanceProfilesForRole": op((*region).listInstanceProfilesForRole)},
	},
	"sts": {
		protocol:   awsQuery{},
		throttled:  errorCode{400, "Throttling"},
		denied:     errorCode{403, "AccessDenied"},
		expired:    errorCode{403, "ExpiredToken"},
		operations: map[string]operation{"AssumeRole": assumeRole, "GetCallerIdentity": getCallerIdentity},
	},
	"ssm": {
		protocol:   awsJSON{},
		throttled:  errorCode{400, "ThrottlingException"},
		denied:     errorCode{400, "AccessDeniedException"},
		expired:    errorCode{400, "ExpiredTokenException"},
		operations: map[string]operation{"GetParameters": op((*region).getParameters)},
	},
	"pricing": {
		protocol:   awsJSON{},
		throttled:  errorCode{400, "ThrottlingException"},
		denied:     errorCode{400, "AccessDeniedException"},
		expired:    errorCode{400, "ExpiredTokenException"},
		operations: map[string]operation{"GetProducts": op((*region).getProducts)},
	},
	"eks": {
		protocol: restJSON{actions: map[string]string{
			"GET /clusters/{name}":                                             "DescribeCluster",
			"GET /clusters/{name}/access-entries/{principalArn}":               "DescribeAccessEntry",
			"GET /clusters/{name}/node-groups":                                 "ListNodegroups",
			"POST /clusters/{name}/node-groups":                                "CreateNodegroup",
			"GET /clusters/{name}/node-groups/{nodegroupName}":                 "DescribeNodegroup",
			"DELETE /clusters/{name}/node-groups/{nodegroupName}":              "DeleteNodegroup",
			"POST /clusters/{name}/node-groups/{nodegroupName}/update-config":  "UpdateNodegroupConfig",
			"POST /clusters/{name}/node-groups/{nodegroupName}/update-version": "UpdateNodegroupVersion",
			"GET /clusters/{name}/updates":                                     "ListUpdates",
			"GET /clusters/{name}/updates/{updateId}":                          "DescribeUpdate",
			"POST /tags/{resourceArn}":                                         "TagResource",
			"DELETE /tags/{resourceArn}":                                       "UntagResource",
		}},
		throttled: errorCode{429, "ThrottlingException"},
		denied:    errorCode{403, "AccessDeniedException"},
		expired:   errorCode{403, "ExpiredTokenException"},
		operations: map[string]operation{
			"CreateNodegroup":        op((*region).createNodegroup),
			"DeleteNodegroup":        op((*region).deleteNodegroup),
			"DescribeAccessEntry":    op((*region).describeAccessEntry),
			"DescribeCluster":        op((*region).describeCluster),
			"DescribeNodegroup":      op((*region).describeNodegroup),
			"DescribeUpdate":         op((*region).describeUpdate),
			"ListNodegroups":         op((*region).listNodegroups),
			"ListUpdates":            op((*region).listUpdates),
			"TagResource":            op((*region).tagResource),
			"UntagResource":          op((*region).untagResource),
			"UpdateNodegroupConfig":  op((*region).updateNodegroupConfig),
			"UpdateNodegroupVersion": op((*region).updateNodegroupVersion),
		},
	},
}

// credentialScope finds the region and service in a signature. With one
// endpoint for everything, nothing else names them. Signatures are not checked.
func credentialScope(r *http.Request) (region, service string, ok bool) {
	credential, signed := strings.CutPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential=")
	parts := strings.SplitN(credential, "/", 5) // key, date, region, service, terminator
	if !signed || len(parts) < 5 || !strings.HasPrefix(parts[4], "aws4_request") {
		return "", "", false
	}
	return parts[2], parts[3], true
}

var readingAction = sim.LazyRegexp(`^(Describe|Get|List|AssumeRole|GET )`)

// Serves reports whether the request is signed for AWS.
func (c *Cloud) Serves(r *http.Request) bool {
	_, _, signed := credentialScope(r)
	return signed
}

// ServeHTTP answers one AWS call.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	regionName, serviceName, signed := credentialScope(r)
	if !signed {
		http.Error(w, "the request has no AWS signature", http.StatusForbidden)
		return
	}
	s := serviceOf(r, serviceName)

	req, parseErr := s.protocol.parse(r)
	req.id, req.caller = rand.Text(), c.callerOf(r)
	call := sandbox.Call{
		Service: serviceName, Action: req.action, Writes: !readingAction().MatchString(req.action), Params: maps.Clone(req.params),
	}
	call.Params.Del("LaunchTemplateData.UserData")

	var body []byte
	err := c.Do(r.Context(), call, func() (err error) {
		if err := cmp.Or(req.caller.checkExpiry(), parseErr); err != nil {
			return err
		}
		handle := s.operations[req.action]
		if handle == nil {
			return notModelled("the call " + serviceName + ":" + req.action)
		}
		c.update(regionName, func(r *region) {
			var result any
			if result, err = handle(r, req); err == nil {
				body, err = s.protocol.encode(req, result) // Under the lock: a result may point into live state.
			}
		})
		c.runClusterCalls()
		return err
	})
	if errors.Is(err, sandbox.ErrDropReply) {
		panic(http.ErrAbortHandler) // This is how net/http cuts a connection.
	}
	var failure *sandbox.Error
	if err != nil {
		failure = s.translate(err, call, req.caller)
	}
	s.reply(w, req, body, failure)
}

func serviceOf(r *http.Request, name string) *service {
	return cmp.Or(services[name], unknownService(r))
}

// reply sends the failure if there is one, and else the body.
func (s *service) reply(w http.ResponseWriter, req request, body []byte, failure *sandbox.Error) {
	w.Header().Set("Content-Type", s.protocol.contentType())
	w.Header().Set("X-Amzn-Requestid", req.id)
	if failure != nil {
		w.Header().Set("X-Amzn-Errortype", failure.Code)
		w.WriteHeader(cmp.Or(failure.Status, http.StatusBadRequest))
		body = s.protocol.encodeError(req, failure)
	}
	_, _ = w.Write(body) // A client that has left needs no answer.
}

// unknownService has no operations, and refuses in a format that the client can read.
func unknownService(r *http.Request) *service {
	switch {
	case r.Header.Get("X-Amz-Target") != "":
		return &service{protocol: awsJSON{}}
	case strings.Contains(r.Header.Get("Content-Type"), "form-urlencoded"):
		return &service{protocol: awsQuery{}}
	}
	return &service{protocol: restJSON{}}
}
