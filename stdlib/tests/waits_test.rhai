import "std/waits" as waits;
import "./support" as given;

// What `wait` returns in a task, when the cluster has `object`.
fn seeing(object, wait) {
    let project = load(|| task(#{ name: "wait" }, wait));
    project.run_task("wait", #{ answers: #{ "kube.wait_for": object } }).result
}

fn test_after_waits_only_when_the_sync_went_well() {
    let project = load(|| { given::app("db"); waits::after("name=db", "cluster", "main", "Ready"); });
    assert_eq(project.fire("postsync", "db"), [#{ name: "kube.wait_for", args: ["cluster", "main", "Ready"] }]);
    assert_eq(project.fire("postsync", "db", #{ error: "timed out" }), []);
}

fn test_before_waits_in_presync() {
    let project = load(|| { given::app("db"); waits::before("name=db", "issuer", "main", "Ready"); });
    assert_eq(project.fire("presync", "db")[0].args, ["issuer", "main", "Ready"]);
}

fn test_rollout_goes_on_while_anything_is_old() {
    let status = #{ observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: 3 };
    let done = #{ metadata: #{ generation: 2 }, spec: #{ replicas: 3 }, status: status };
    let wait = |ctx| waits::rollout(ctx, "web");
    assert_eq(seeing(done, wait), done);
    for lag in [#{ observedGeneration: 1 }, #{ replicas: 4 }, #{ updatedReplicas: 2 }, #{ availableReplicas: () }] {
        assert_fails(|| seeing(merge(done, #{ status: lag }), wait), "would not end");
    }
}

fn test_a_failed_job_ends_the_wait_with_an_error() {
    let job = |type| #{ status: #{ conditions: [#{ type: type, status: "True" }] } };
    let wait = |ctx| waits::job(ctx, "migrate");
    assert_eq(seeing(job.call("Complete"), wait), job.call("Complete"));
    assert_fails(|| seeing(job.call("Failed"), wait), "the job migrate has failed");
    assert_fails(|| seeing(#{}, wait), "would not end");
}

fn test_address_is_an_ip_or_a_host_name() {
    let service = |ingress| #{ status: #{ loadBalancer: #{ ingress: ingress } } };
    let wait = |ctx| waits::address(ctx, "gateway");
    assert_eq(seeing(service.call([#{ ip: "192.0.2.1" }]), wait), "192.0.2.1");
    assert_eq(seeing(service.call([#{ hostname: "lb.example.com" }]), wait), "lb.example.com");
    assert_fails(|| seeing(service.call([]), wait), "would not end");
}

fn test_crd_waits_until_established() {
    let project = load(|| task(#{ name: "wait" }, |ctx| waits::crd(ctx, "seals.example.com")));
    assert_eq(project.run_task("wait").calls[0].args, ["customresourcedefinition", "seals.example.com", "Established"]);
}
