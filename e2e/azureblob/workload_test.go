package azureblob

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const (
	leaseID = "0f8fad5b-d9cb-469f-a165-70867728950e"
	otherID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
	content = "the content of a blob"
)

var ctx = context.Background()

// transcript is what an SDK returned for each call, without what differs from one run to the next.
type transcript struct{ strings.Builder }

var (
	varying   = regexp.MustCompile(`"(Date|LastModified|CreationTime|LastAccessed|AccessTierChangeTime|ETag|RequestID|CopyID|CopySource|CopyCompletionTime|ServiceEndpoint)":"(\\.|[^"])*"`)
	errorCode = regexp.MustCompile(`ERROR CODE: \w+`)
)

func (t *transcript) note(result any, err error) {
	if err != nil {
		fmt.Fprintln(t, "refused:", errorCode.FindString(err.Error()))
		return
	}
	text, _ := json.Marshal(result)
	fmt.Fprintf(t, "%T %s\n", result, varying.ReplaceAll(text, []byte("$1")))
}

type body struct{ io.ReadSeeker }

func (body) Close() error { return nil }

func text(s string) body { return body{strings.NewReader(s)} }

func metadata(key, value string) map[string]*string { return map[string]*string{key: &value} }

func under(id string) *blob.SetMetadataOptions {
	return &blob.SetMetadataOptions{AccessConditions: &blob.AccessConditions{LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: &id}}}
}

// workload does every operation that the proxy decodes.
func workload(account string) (string, error) {
	service, err := azblob.NewClientFromConnectionString(account, nil)
	if err != nil {
		return "", err
	}
	var t transcript
	c := service.ServiceClient().NewContainerClient("things")
	t.note(c.Create(ctx, nil))
	t.note(c.SetMetadata(ctx, &container.SetMetadataOptions{Metadata: metadata("k", "v")}))
	t.note(c.GetProperties(ctx, nil))
	for _, name := range []string{"a b/é+ü%20/日本.txt", "ns/hub/$Default/ownership/0"} {
		t.blocks(c.NewBlockBlobClient(name))
		t.conditions(c.NewBlobClient(name))
		t.leases(c.NewBlobClient(name))
	}
	t.otherKinds(c)
	t.metadataAlone(account)
	t.copyAndBatch(c)
	for _, prefix := range []string{"a b/é", "ns/hub/$Default/ownership/"} {
		t.note(c.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}}).NextPage(ctx))
	}
	t.note(service.NewListContainersPager(nil).NextPage(ctx))
	t.note(c.NewBlobClient("a b/é+ü%20/日本.txt").Delete(ctx, nil))
	t.note(c.Delete(ctx, nil))
	return t.String(), nil
}

func (t *transcript) blocks(b *blockblob.Client) {
	t.note(b.GetProperties(ctx, nil))
	t.note(b.Upload(ctx, text("first"), nil))
	t.note(b.StageBlock(ctx, "YQ==", text(strings.Repeat(content, 20_000)), nil))
	t.note(b.CommitBlockList(ctx, []string{"YQ=="}, nil))
	t.note(b.GetBlockList(ctx, blockblob.BlockListTypeAll, nil))
	t.note(b.SetHTTPHeaders(ctx, blob.HTTPHeaders{BlobContentType: new("text/plain")}, nil))
	got := make([]byte, 20_000*len(content))
	t.note(b.DownloadBuffer(ctx, got, nil))
	t.note(bytes.Count(got, []byte(content)), nil)
}

func (t *transcript) conditions(b *blob.Client) {
	seen, err := b.GetProperties(ctx, nil)
	t.note(seen, err)
	unchanged := &blob.SetMetadataOptions{AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: seen.ETag}}}
	t.note(b.SetMetadata(ctx, metadata("ownerid", "a"), unchanged))
	t.note(b.SetMetadata(ctx, metadata("ownerid", "b"), unchanged))
}

func (t *transcript) leases(b *blob.Client) {
	mine, _ := lease.NewBlobClient(b, &lease.BlobClientOptions{LeaseID: new(leaseID)})
	rival, _ := lease.NewBlobClient(b, nil)
	t.note(mine.AcquireLease(ctx, 60, nil))
	t.note(rival.AcquireLease(ctx, 60, nil))
	t.note(mine.RenewLease(ctx, nil))
	t.note(mine.ChangeLease(ctx, otherID, nil))
	t.note(b.SetMetadata(ctx, metadata("ownerid", "c"), under(leaseID)))
	t.note(b.SetMetadata(ctx, metadata("ownerid", "d"), under(otherID)))
	t.note(rival.BreakLease(ctx, &lease.BlobBreakOptions{BreakPeriod: new(int32(0))}))
	t.note(mine.ReleaseLease(ctx, nil))
}

func (t *transcript) otherKinds(c *container.Client) {
	log, disk := c.NewAppendBlobClient("log é"), c.NewPageBlobClient("disk é")
	t.note(log.Create(ctx, nil))
	t.note(log.AppendBlock(ctx, text(content), nil))
	t.note(disk.Create(ctx, 512, nil))
	t.note(disk.UploadPages(ctx, text(strings.Repeat("p", 512)), blob.HTTPRange{Count: 512}, nil))
	held, _ := lease.NewContainerClient(c, &lease.ContainerClientOptions{LeaseID: new(leaseID)})
	t.note(held.AcquireLease(ctx, -1, nil))
	t.note(held.ReleaseLease(ctx, nil))
}

// onlyMetadata turns a request for properties into one for metadata, which the SDK has no call for. It acts before signing.
type onlyMetadata struct{}

func (onlyMetadata) Do(r *policy.Request) (*http.Response, error) {
	r.Raw().URL.RawQuery = strings.TrimPrefix(r.Raw().URL.RawQuery+"&comp=metadata", "&")
	return r.Next()
}

func (t *transcript) metadataAlone(account string) {
	var options container.ClientOptions
	options.PerCallPolicies = []policy.Policy{onlyMetadata{}}
	c, _ := container.NewClientFromConnectionString(account, "things", &options)
	t.note(c.GetProperties(ctx, nil))
	t.note(c.NewBlobClient("a b/é+ü%20/日本.txt").GetProperties(ctx, nil))
}

func (t *transcript) copyAndBatch(c *container.Client) {
	const name = "copy of/log é"
	t.note(c.NewBlobClient(name).StartCopyFromURL(ctx, c.NewBlobClient("log é").URL(), nil))
	batch, _ := c.NewBatchBuilder()
	t.note(nil, batch.Delete(name, nil))
	answer, err := c.SubmitBatch(policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1}), batch, nil)
	t.note(len(answer.Responses), err)
	for _, part := range answer.Responses {
		t.note(part.BlobName, part.Error)
	}
}

func printWorkload(account string) error {
	got, err := workload(account)
	return errors.Join(err, os.WriteFile(os.Getenv("TRANSCRIPT"), []byte(got), 0o600))
}

// relayed runs the workload through the proxy.
func relayed(t *testing.T, upstream string, flags ...string) (harness.Result, string) {
	t.Helper()
	path := harness.File(t, "transcript", "")
	r := harness.Run(t, scenario(t, fmt.Sprintf("env: {TRANSCRIPT: %q}", path)), client(t, "workload"), append(flags, "--upstream", upstream)...)
	r.Passes(t)
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return r, string(got)
}

func TestSignedWorkloadIsUnchanged(t *testing.T) {
	t.Parallel()
	direct, err := workload(harness.Azurite(t).ConnectionString())
	// For each of two blobs: not found, a stale ETag, a rival's acquire, and an old lease id.
	if refusals := strings.Count(direct, "refused:"); err != nil || refusals != 8 {
		t.Fatalf("directly, %d refusals and error %v:\n%s", refusals, err, direct)
	}
	r, got := relayed(t, harness.Azurite(t).Blob)
	if got != direct {
		t.Errorf("directly:\n%s\nthrough the proxy:\n%s", direct, got)
	}
	trace := r.Trace(t)
	for native := range strings.FieldsSeq(`CreateContainer SetContainerMetadata GetContainerProperties ListContainers DeleteContainer ListBlobs
		PutBlob PutBlock PutBlockList GetBlockList AppendBlock PutPage SetBlobProperties SetBlobMetadata GetBlob GetBlobProperties DeleteBlob
		AcquireLease RenewLease ChangeLease BreakLease ReleaseLease GetBlobMetadata GetContainerMetadata CopyBlob BlobBatch`) {
		if !strings.Contains(trace, `"native":"`+native+`"`) {
			t.Errorf("the trace has no %s", native)
		}
	}
	r.Omits(t, "SharedKey", harness.StorageKey, leaseID, content)
}

func TestSASHoldsAndStaysSecret(t *testing.T) {
	t.Parallel()
	account := harness.Azurite(t)
	key, _ := azblob.NewSharedKeyCredential(account.Account, harness.StorageKey)
	token, err := sas.AccountSignatureValues{ExpiryTime: time.Now().Add(time.Hour), Permissions: "rwdlac", ResourceTypes: "sco"}.SignWithSharedKey(key)
	if err != nil {
		t.Fatal(err)
	}
	direct, err := workload("BlobEndpoint=" + account.Blob + ";SharedAccessSignature=" + token.Encode())
	// Azurite also refuses a batch that is signed this way.
	if refusals := strings.Count(direct, "refused:"); err != nil || refusals != 9 {
		t.Fatalf("directly, %d refusals and error %v:\n%s", refusals, err, direct)
	}
	r, got := relayed(t, account.Blob+"?"+token.Encode())
	if got != direct {
		t.Errorf("directly:\n%s\nthrough the proxy:\n%s", direct, got)
	}
	r.Omits(t, token.Signature(), url.QueryEscape(token.Signature()))
}
