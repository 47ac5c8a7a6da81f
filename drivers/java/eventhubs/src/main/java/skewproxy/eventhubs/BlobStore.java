package skewproxy.eventhubs;

import com.azure.core.http.HttpHeaderName;
import com.azure.core.util.BinaryData;
import com.azure.messaging.eventhubs.CheckpointStore;
import com.azure.messaging.eventhubs.models.Checkpoint;
import com.azure.messaging.eventhubs.models.PartitionOwnership;
import com.azure.storage.blob.BlobContainerAsyncClient;
import com.azure.storage.blob.BlobContainerClientBuilder;
import com.azure.storage.blob.models.BlobItem;
import com.azure.storage.blob.models.BlobListDetails;
import com.azure.storage.blob.models.BlobRequestConditions;
import com.azure.storage.blob.models.BlobStorageException;
import com.azure.storage.blob.models.ListBlobsOptions;
import com.azure.storage.blob.options.BlockBlobSimpleUploadOptions;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Keeps ownership and checkpoints in the metadata of empty blobs, under the names that Azure's SDKs use. It stands
 * in for Microsoft's checkpoint store, so a verdict on how the store is used is not a verdict on that library.
 */
final class BlobStore implements CheckpointStore {
    private static final List<Integer> LOST_THE_RACE = List.of(409, 412);

    private final BlobContainerAsyncClient container;

    BlobStore(String connectionString, String name) {
        container = new BlobContainerClientBuilder().connectionString(connectionString).containerName(name)
                .buildAsyncClient();
    }

    @Override
    public Flux<PartitionOwnership> listOwnership(String namespace, String hub, String group) {
        return list(folder(namespace, hub, group, "ownership")).map(blob -> new PartitionOwnership()
                .setFullyQualifiedNamespace(namespace).setEventHubName(hub).setConsumerGroup(group)
                .setPartitionId(partitionOf(blob))
                .setOwnerId(metadata(blob, "ownerid"))
                .setETag(blob.getProperties().getETag())
                .setLastModifiedTime(blob.getProperties().getLastModified().toInstant().toEpochMilli()));
    }

    @Override
    public Flux<PartitionOwnership> claimOwnership(List<PartitionOwnership> wanted) {
        return Flux.fromIterable(wanted).flatMap(claim -> claim(claim).map(claim::setETag)
                .onErrorResume(BlobStorageException.class,
                        e -> LOST_THE_RACE.contains(e.getStatusCode()) ? Mono.empty() : Mono.error(e)));
    }

    /** Returns the blob's new ETag. */
    private Mono<String> claim(PartitionOwnership o) {
        String name = folder(o.getFullyQualifiedNamespace(), o.getEventHubName(), o.getConsumerGroup(), "ownership")
                + o.getPartitionId();
        Map<String, String> owner = Map.of("ownerid", o.getOwnerId());
        if (o.getETag() == null) {
            return put(name, owner, new BlobRequestConditions().setIfNoneMatch("*"));
        }
        return container.getBlobAsyncClient(name)
                .setMetadataWithResponse(owner, new BlobRequestConditions().setIfMatch(o.getETag()))
                .map(response -> response.getHeaders().getValue(HttpHeaderName.ETAG));
    }

    @Override
    public Flux<Checkpoint> listCheckpoints(String namespace, String hub, String group) {
        return list(folder(namespace, hub, group, "checkpoint")).map(blob -> new Checkpoint()
                .setFullyQualifiedNamespace(namespace).setEventHubName(hub).setConsumerGroup(group)
                .setPartitionId(partitionOf(blob))
                .setOffsetString(metadata(blob, "offset"))
                .setSequenceNumber(Long.valueOf(metadata(blob, "sequencenumber"))));
    }

    @Override
    @SuppressWarnings("deprecation") // EventContext.updateCheckpoint gives only the numeric offset
    public Mono<Void> updateCheckpoint(Checkpoint c) {
        String name = folder(c.getFullyQualifiedNamespace(), c.getEventHubName(), c.getConsumerGroup(), "checkpoint")
                + c.getPartitionId();
        String offset = c.getOffsetString() != null ? c.getOffsetString() : c.getOffset().toString();
        return put(name, Map.of("offset", offset, "sequencenumber", c.getSequenceNumber().toString()), null).then();
    }

    private Mono<String> put(String name, Map<String, String> metadata, BlobRequestConditions conditions) {
        var upload = new BlockBlobSimpleUploadOptions(BinaryData.fromString(""))
                .setMetadata(metadata).setRequestConditions(conditions);
        return container.getBlobAsyncClient(name).getBlockBlobAsyncClient().uploadWithResponse(upload)
                .map(response -> response.getValue().getETag());
    }

    private Flux<BlobItem> list(String folder) {
        BlobListDetails details = new BlobListDetails().setRetrieveMetadata(true);
        return container.listBlobs(new ListBlobsOptions().setPrefix(folder).setDetails(details));
    }

    private static String folder(String namespace, String hub, String group, String kind) {
        return String.join("/", namespace, hub, group, kind, "").toLowerCase(Locale.ROOT);
    }

    private static String partitionOf(BlobItem blob) {
        return blob.getName().substring(blob.getName().lastIndexOf('/') + 1);
    }

    private static String metadata(BlobItem blob, String name) {
        String value = blob.getMetadata() == null ? null : blob.getMetadata().get(name);
        return value == null ? "" : value;
    }
}
