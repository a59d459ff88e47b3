//go:build unix

package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ControlPlane is a real API server, scheduler and controller manager. It has
// no nodes until a test makes some.
type ControlPlane struct {
	// Kubeconfig is the path of a file that leads here as an administrator, and nowhere else.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	// Etcd is the address of the API server's store.
	Etcd string
}

// StartControlPlane runs Kubernetes on free loopback ports until the test ends.
func StartControlPlane(t T) *ControlPlane {
	t.Helper()
	return startKube(t)
}

// StartAPIServer is StartControlPlane with no scheduler and no controllers.
func StartAPIServer(t T) *ControlPlane {
	t.Helper()
	return startKube(t, "API_SERVER_ONLY=1")
}

func startKube(t T, env ...string) *ControlPlane {
	t.Helper()
	dir, err := os.MkdirTemp("", "poolwright-kube-")
	if err != nil {
		t.Fatalf("start a control plane: %v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ports := FreePorts(t, 3)
	plane := &ControlPlane{Kubeconfig: filepath.Join(dir, "kubeconfig"), Etcd: "127.0.0.1:" + ports[1]}
	program := StartPeer(t, append(env, "HOME="+dir), RepoPath(t, "test/rig/kube"), append([]string{dir}, ports...)...)
	var text []byte
	program.Await(t, func() bool {
		text, err = os.ReadFile(plane.Kubeconfig)
		return err == nil
	})
	// Unlike client-go's usual loader, this has no other file to fall back on.
	if plane.Config, err = clientcmd.RESTConfigFromKubeConfig(text); err != nil {
		t.Fatalf("read the control plane's kubeconfig: %v", err)
	}
	plane.Config.QPS, plane.Config.WarningHandler = -1, rest.NoWarnings{}
	if plane.Client, err = kubernetes.NewForConfig(plane.Config); err != nil {
		t.Fatalf("connect to the control plane: %v", err)
	}
	return plane
}

// Kubectl runs the rig's kubectl as an administrator, and returns both its streams.
func (p *ControlPlane) Kubectl(t T, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(filepath.Join(PeersBin(t), "kubectl"), append([]string{"--kubeconfig", p.Kubeconfig}, args...)...)
	cmd.Env = []string{"HOME=" + filepath.Dir(p.Kubeconfig)}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// FreePorts returns loopback ports. It holds each until it has them all, so that they differ.
func FreePorts(t T, count int) []string {
	t.Helper()
	var ports []string
	for range count {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatalf("find a free port: %v", err)
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}
