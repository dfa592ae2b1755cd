package apogee;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.AckCallback;
import org.apache.rocketmq.client.consumer.AckResult;
import org.apache.rocketmq.client.consumer.PopCallback;
import org.apache.rocketmq.client.consumer.PopResult;

/** Waits for the result of a pop or an ack, which the 5.x client only calls back with. */
final class Answer extends CompletableFuture<Object> implements PopCallback, AckCallback {
    @Override
    public void onSuccess(PopResult result) {
        complete(result);
    }

    @Override
    public void onSuccess(AckResult result) {
        complete(result);
    }

    @Override
    public void onException(Throwable e) {
        completeExceptionally(e);
    }

    <T> T as(Class<T> type) throws Exception {
        return type.cast(get(EndToEnd.PATIENCE.toMillis(), TimeUnit.MILLISECONDS));
    }
}
