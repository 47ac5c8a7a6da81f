package azurequeue

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/sas"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const awkwardText = "a secret/body <&> é 世界"

// journal is the results of a workload, without what differs from run to run.
type journal struct{ strings.Builder }

func (j *journal) note(step string, err error, results ...any) {
	if refused := new(azcore.ResponseError); errors.As(err, &refused) {
		results = []any{refused.StatusCode, refused.ErrorCode}
	} else if err != nil {
		panic(err)
	}
	fmt.Fprintln(j, step, results)
}

// workloadMain is the client that skewproxy runs. It leaves its journal, and the SAS signature that it used, in dir.
func workloadMain(dir string) int {
	results, signature := workload(context.Background(), os.Getenv("AZURE_STORAGE_CONNECTION_STRING"))
	if errors.Join(os.WriteFile(filepath.Join(dir, "journal"), []byte(results), 0o600), os.WriteFile(filepath.Join(dir, "sig"), []byte(signature), 0o600)) != nil {
		return 1
	}
	return 0
}

func workload(ctx context.Context, connection string) (results, signature string) {
	var j journal
	service, err := azqueue.NewServiceClientFromConnectionString(connection, nil)
	j.note("connect", err)
	queue := service.NewQueueClient("orders")
	manage(ctx, &j, service, queue)
	useMessages(ctx, &j, queue)
	key, err := azqueue.NewSharedKeyCredential(path.Base(service.URL()), harness.StorageKey)
	j.note("key", err)
	signed, err := sas.QueueSignatureValues{ExpiryTime: time.Now().Add(time.Hour).UTC(), Permissions: "raup", QueueName: "orders"}.SignWithSharedKey(key)
	j.note("sign", err)
	bySAS, err := azqueue.NewQueueClientWithNoCredential(queue.URL()+"?"+signed.Encode(), nil)
	j.note("connect by SAS", err)
	useMessages(ctx, &j, bySAS)
	_, err = queue.ClearMessages(ctx, nil)
	j.note("clear", err)
	_, err = queue.Delete(ctx, nil)
	j.note("delete queue", err)
	_, err = queue.DequeueMessages(ctx, nil)
	j.note("get from no queue", err)
	return j.String(), signed.Signature()
}

func manage(ctx context.Context, j *journal, service *azqueue.ServiceClient, queue *azqueue.QueueClient) {
	for _, name := range []string{"orders", "with space", "with/slash", "é世界"} {
		_, err := service.CreateQueue(ctx, name, nil)
		j.note("create "+name, err)
	}
	_, err := queue.SetMetadata(ctx, &azqueue.SetMetadataOptions{Metadata: map[string]*string{"MixedCase": new("a b/c")}})
	j.note("set metadata", err)
	properties, err := queue.GetProperties(ctx, nil)
	j.note("get metadata", err, *properties.Metadata["Mixedcase"], *properties.ApproximateMessagesCount)
	for _, prefix := range []string{"ord", "a b/é"} {
		page, err := service.NewListQueuesPager(&azqueue.ListQueuesOptions{Prefix: &prefix}).NextPage(ctx)
		j.note("list "+prefix, err, len(page.Queues))
	}
	policy := &azqueue.SignedIdentifier{ID: new("a b/é"), AccessPolicy: &azqueue.AccessPolicy{
		Start: new(time.Now()), Expiry: new(time.Now().Add(time.Hour)), Permission: new("r"),
	}}
	_, err = queue.SetAccessPolicy(ctx, &azqueue.SetAccessPolicyOptions{QueueACL: []*azqueue.SignedIdentifier{policy}})
	j.note("set ACL", err)
	acl, err := queue.GetAccessPolicy(ctx, nil)
	j.note("get ACL", err, len(acl.SignedIdentifiers))
	settings, err := service.GetServiceProperties(ctx, nil)
	j.note("get properties", err, len(settings.CORS))
	_, err = service.SetProperties(ctx, &azqueue.SetPropertiesOptions{Logging: settings.Logging})
	j.note("set properties", err)
	_, err = service.GetStatistics(ctx, nil)
	j.note("get statistics", err)
}

func useMessages(ctx context.Context, j *journal, queue *azqueue.QueueClient) {
	_, err := queue.EnqueueMessage(ctx, awkwardText, nil)
	j.note("put", err)
	peeked, err := queue.PeekMessages(ctx, nil)
	j.note("peek", err, *peeked.Messages[0].MessageText)
	got, err := queue.DequeueMessages(ctx, &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(32))})
	m := got.Messages[0]
	j.note("get", err, len(got.Messages), *m.MessageText, *m.DequeueCount)
	updated, err := queue.UpdateMessage(ctx, *m.MessageID, *m.PopReceipt, awkwardText, &azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(60))})
	j.note("update", err)
	for _, receipt := range []string{*m.PopReceipt, *updated.PopReceipt, *updated.PopReceipt} {
		_, err = queue.DeleteMessage(ctx, *m.MessageID, receipt, nil)
		j.note("delete", err)
	}
}

func TestASignedWorkloadGivesTheSameResults(t *testing.T) {
	t.Parallel()
	direct, _ := workload(t.Context(), harness.Azurite(t).ConnectionString())
	for _, want := range []string{"get [1 " + awkwardText + " 1]", "delete [400 PopReceiptMismatch]\ndelete []\ndelete [404 MessageNotFound]"} {
		if strings.Count(direct, want) != 2 {
			t.Fatalf("the workload lacks %q:\n%s", want, direct)
		}
	}
	scenario := harness.File(t, "plain.yaml", "proxies: {queue: {protocol: azure-queue}}\nassertions: [{type: no-loss}]\n")
	for name, flags := range map[string][]string{"http": {"-v"}, "https": {"--tls"}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			r := harness.Run(t, scenario, []string{os.Args[0], "workload", dir}, append(flags, "--upstream", harness.Azurite(t).Queue)...)
			r.Passes(t)
			if through, _ := os.ReadFile(filepath.Join(dir, "journal")); string(through) != direct {
				t.Errorf("directly:\n%s\nthrough the proxy:\n%s", direct, through)
			}
			signature, _ := os.ReadFile(filepath.Join(dir, "sig"))
			r.Omits(t, string(signature), url.QueryEscape(string(signature)), "SharedKey ", harness.StorageKey, "a secret")
			for _, native := range strings.Fields(`CreateQueue SetQueueMetadata GetQueueMetadata ListQueues SetQueueACL GetQueueACL GetServiceProperties
				SetServiceProperties GetServiceStats PutMessage PeekMessages GetMessages UpdateMessage DeleteMessage ClearMessages DeleteQueue`) {
				if !strings.Contains(r.Trace(t), `"`+native+`"`) {
					t.Errorf("the trace has no %s", native)
				}
			}
		})
	}
}

func TestAMissingAzuriteSaysHowToInstallIt(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(harness.Binary(t), "run", "azure-queue/dropped-delete", "--", "true")
	cmd.Env = append(os.Environ(), "SKEWPROXY_AZURITE="+filepath.Join(t.TempDir(), "absent"))
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "npm install -g azurite") {
		t.Errorf("exit %d\n%s", cmd.ProcessState.ExitCode(), out)
	}
}
