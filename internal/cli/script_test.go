package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

func TestMain(m *testing.M) {
	run := func() { os.Exit(Main(os.Args[0], os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
	testscript.Main(m, map[string]func(){"poolwright": run, pluginFile: run, completerFile: run})
}

// TestScripts runs each script against a sandbox of its own. Every script
// starts with each backend's file from examples/, and with testdata/web.yaml, whose image is $OLD_IMAGE.
func TestScripts(t *testing.T) {
	// If the tests run under nohup, their commands would inherit that SIGHUP is ignored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			all := newClouds()
			w := &world{t: t, clouds: all, cloud: all.aws}
			all.organization.AddUser(all.secondAWS, secondKey)
			var err error
			if w.server, err = all.serve(0); err != nil {
				return err
			}
			env.Defer(func() { _ = w.server.Close() })
			env.Values[worldKey{}] = w
			env.Vars = append(env.Vars, w.server.Env()...)
			env.Vars = append(env.Vars, "OLD_IMAGE="+awssim.OldAL2023Image, "NEW_IMAGE="+awssim.AL2023Image)
			// The wait is long so that a busy machine gives the same output.
			env.Vars = append(env.Vars, "XDG_CACHE_HOME="+env.WorkDir+"/.cache", "POOLWRIGHT_PRICE_WAIT=1m")
			return errors.Join(
				copyFiles(env.WorkDir, "../../examples", "asg.yaml", "eks.yaml", "gke.yaml", "ocean.yaml"),
				copyFiles(env.WorkDir, "testdata", "web.yaml"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "cloud": cloud, "cluster": clusterCommand, "fleet": fleetCommand, "await": await,
			"edit": edit, "recode": recode, "capture": capture, "onejson": oneJSON, "decoy": decoy,
		},
	})
}

func copyFiles(to, from string, names ...string) error {
	for _, name := range names {
		text, err := os.ReadFile(from + "/" + name)
		if err != nil {
			return err
		}
		if err := os.WriteFile(to+"/"+name, text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

type worldKey struct{}

type world struct {
	t      *testing.T
	clouds clouds
	// cloud is the AWS account that the commands look at.
	cloud  *awssim.Cloud
	server *sandbox.Server
	// cluster is nil until the script starts one.
	cluster *kubesim.Cluster
	// fleet holds several clusters by their contexts.
	fleet map[string]*kubesim.Cluster
}

// exits STATUS COMMAND... runs a command, and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// cloud looks at the sandbox, or changes it behind Poolwright's back.
//
//	show                 print the groups, templates and instances
//	calls, writes        print those made since the last time, and forget them
//	deny, expire ACTION  fail an action, or all of them for *
//	stall ACTION         hold an action's calls to the end of the script, and create the file "stalled"
//	heal                 end the fault
//	close                stop listening
//	max GROUP N          set a group's upper bound
//	unmark GROUP         remove Poolwright's tags from a group
//	tag GROUP KEY VALUE  set a tag; the value may hold Go escapes
//	image ID             publish a newer AL2023 image
func cloud(ts *testscript.TestScript, _ bool, args []string) {
	w, _ := ts.Value(worldKey{}).(*world)
	groups := autoscaling.New(autoscaling.Options{
		Region: awssim.Region, BaseEndpoint: &w.server.URL, Credentials: credentials.NewStaticCredentialsProvider("other", "other", ""),
	})
	tag := func(key, value string) []types.Tag {
		return []types.Tag{{ResourceId: &args[1], ResourceType: aws.String("auto-scaling-group"),
			Key: &key, Value: &value, PropagateAtLaunch: aws.Bool(false)}}
	}
	var err error
	switch args[0] {
	case "show":
		w.show(ts)
	case "calls", "writes":
		for _, call := range w.cloud.Calls() {
			if call.Writes || args[0] == "calls" {
				say(ts, "%s", call.Action)
			}
		}
		say(ts, "")
		w.cloud.ResetCalls()
	case "deny":
		w.fail(args[1], func() error { return sandbox.ErrDenied })
	case "expire":
		w.fail(args[1], func() error { return sandbox.ErrExpiredToken })
	case "stall":
		w.stall(ts, args[1])
	case "heal":
		w.cloud.SetHook(nil)
	case "close":
		err = w.server.Close()
	case "max":
		var bound int32
		_, err = fmt.Sscan(args[2], &bound)
		ts.Check(err)
		_, err = groups.UpdateAutoScalingGroup(w.t.Context(),
			&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &args[1], MaxSize: &bound})
	case "tag":
		var value string
		value, err = strconv.Unquote(`"` + args[3] + `"`)
		ts.Check(err)
		_, err = groups.CreateOrUpdateTags(w.t.Context(), &autoscaling.CreateOrUpdateTagsInput{Tags: tag(args[2], value)})
	case "unmark":
		all := w.cloud.Groups()
		var marks []types.Tag
		for key, value := range all[slices.IndexFunc(all, func(g awssim.Group) bool { return g.Name == args[1] })].Tags {
			if strings.HasPrefix(key, "poolwright.dev/") {
				marks = append(marks, tag(key, value)...)
			}
		}
		_, err = groups.DeleteTags(w.t.Context(), &autoscaling.DeleteTagsInput{Tags: marks})
	case "image":
		id := w.cloud.PublishImage(awssim.Image{ID: args[1], Name: "amazon-eks-node-al2023-x86_64-standard-1.34-v20990101",
			Owner: awssim.EKSOwner})
		w.cloud.SetParameter(awssim.AL2023Parameter(awssim.ClusterVersion, "x86_64", "standard"), id)
	default:
		ts.Fatalf("cloud has no %q", args[0])
	}
	ts.Check(err)
}

// say adds to the stdout that the script checks next. An empty format only clears it.
func say(ts *testscript.TestScript, format string, args ...any) {
	out := ts.Stdout()
	if format != "" {
		_, err := fmt.Fprintf(out, format+"\n", args...)
		ts.Check(err)
	}
}

func (w *world) show(ts *testscript.TestScript) {
	say(ts, "")
	for _, g := range w.cloud.Groups() {
		say(ts, "group %s min=%d max=%d desired=%d", g.Name, g.Min, g.Max, g.Desired)
	}
	for _, template := range w.cloud.Templates() {
		say(ts, "template %s", template.Name)
	}
	for _, instance := range w.cloud.Instances() {
		say(ts, "instance %s %s %s %q", instance.Group, instance.Type, instance.Image, instance.UserData)
	}
}

func (w *world) fail(action string, outcome func() error) {
	w.cloud.SetHook(func(call sandbox.Call) error {
		if action == "*" || call.Action == action {
			return outcome()
		}
		return nil
	})
}

func (w *world) stall(ts *testscript.TestScript, action string) {
	ended, signal := make(chan struct{}), ts.MkAbs("stalled")
	ts.Defer(func() { close(ended) })
	w.fail(action, sync.OnceValue(func() error {
		err := os.WriteFile(signal, []byte("stalled"), 0o600)
		<-ended
		return errors.Join(err, sandbox.ErrThrottled)
	}))
}

// await FILE TEXT waits until a file holds some text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if text, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && strings.Contains(string(text), args[1]) {
			return
		}
	}
	ts.Fatalf("%s never held %q", args[0], args[1])
}

// edit FILE OLD NEW replaces text that must be there.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
}

// recode FROM TO ENCODING copies a file as Windows would save it, in utf-8 or utf-16.
func recode(ts *testscript.TestScript, _ bool, args []string) {
	text := "\ufeff" + strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
	data := []byte(text)
	if args[2] == "utf-16" {
		data = nil
		for _, unit := range utf16.Encode([]rune(text)) {
			data = append(data, byte(unit&0xff), byte(unit>>8))
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), data, 0o600))
}

// capture NAME PATTERN sets a variable to the pattern's first group in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// onejson checks that stdout is one JSON document and nothing else.
func oneJSON(ts *testscript.TestScript, _ bool, _ []string) {
	if !json.Valid([]byte(ts.ReadFile("stdout"))) {
		ts.Fatalf("stdout is not one JSON document")
	}
}

// decoy serves $DECOY_HOST on loopback, refuses every request, and lists each in the file "decoy.log".
func decoy(ts *testscript.TestScript, _ bool, _ []string) {
	log, err := os.Create(ts.MkAbs("decoy.log"))
	ts.Check(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(log, r.Method, r.RequestURI)
		w.WriteHeader(http.StatusForbidden)
	}))
	ts.Defer(func() {
		server.Close()
		_ = log.Close()
	})
	ts.Setenv("DECOY_HOST", server.Listener.Addr().String())
}
