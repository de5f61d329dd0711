mock_provider "google" {}

variables {
  lease_id         = "0f0e0d0c-0b0a-4908-8706-050403020100"
  expires_at       = "2030-01-02T03:04:05+00:00"
  public_key       = "ssh-ed25519 client"
  host_public_key  = "ssh-ed25519 host"
  host_private_key = "private"
  generators       = 2
  project          = "example"
  zone             = "europe-west4-a"
  allowed_cidrs    = ["203.0.113.7/32"]
}

run "bad_variables_are_refused" {
  command = plan

  variables {
    expires_at    = "tomorrow"
    allowed_cidrs = []
    zone          = "europe-west4"
  }

  expect_failures = [var.expires_at, var.allowed_cidrs, var.zone]
}

run "defaults" {
  assert {
    condition     = keys(google_compute_instance.vm) == ["generator-0", "generator-1", "target"]
    error_message = "A lease is one target and its generators."
  }

  assert {
    condition = (
      !google_compute_network.lease.auto_create_subnetworks &&
      google_compute_subnetwork.lease.network == google_compute_network.lease.self_link &&
      google_compute_subnetwork.lease.region == "europe-west4" &&
      alltrue([
        for vm in google_compute_instance.vm :
        one(vm.network_interface).subnetwork == google_compute_subnetwork.lease.self_link
      ])
    )
    error_message = "The VMs share a network of their own."
  }

  assert {
    condition = google_compute_resource_policy.close[0].group_placement_policy[0].collocation == "COLLOCATED" && alltrue([
      for vm in google_compute_instance.vm :
      vm.zone == var.zone && one(vm.resource_policies) == google_compute_resource_policy.close[0].self_link &&
      vm.scheduling[0].on_host_maintenance == "TERMINATE" && !vm.scheduling[0].automatic_restart
    ])
    error_message = "The VMs are placed close together, and stay there."
  }

  assert {
    condition = (
      one(google_compute_firewall.entrance.source_ranges) == "203.0.113.7/32" &&
      one(google_compute_firewall.entrance.allow).protocol == "tcp" &&
      one(one(google_compute_firewall.entrance.allow).ports) == "22" &&
      one(google_compute_firewall.members.source_ranges) == google_compute_subnetwork.lease.ip_cidr_range
    )
    error_message = "Only the workers' SSH comes in from outside."
  }

  assert {
    condition     = alltrue([for vm in google_compute_instance.vm : vm.tags == google_compute_firewall.entrance.target_tags])
    error_message = "With no bastion, the workers reach each VM."
  }

  assert {
    condition     = alltrue([for vm in google_compute_instance.vm : length(vm.network_interface[0].access_config) == 1])
    error_message = "The VMs can fetch packages."
  }

  assert {
    condition = alltrue([
      for vm in google_compute_instance.vm :
      length(vm.service_account) == 0 && vm.metadata["block-project-ssh-keys"] == "TRUE"
    ])
    error_message = "A VM has no service account and no key of the project's."
  }

  assert {
    condition = alltrue(flatten([
      for vm in google_compute_instance.vm : [
        for labels in [vm.labels, vm.boot_disk[0].initialize_params[0].labels] :
        labels["tailwatch-lease"] == var.lease_id && labels["tailwatch-expires-at"] == "2030-01-02t03_04_05z"
      ]
    ]))
    error_message = "VMs and disks are labelled with the lease and its expiry."
  }

  assert {
    condition = alltrue([
      for made in [
        google_compute_network.lease, google_compute_subnetwork.lease, google_compute_resource_policy.close[0],
        google_compute_firewall.members, google_compute_firewall.entrance,
      ] : startswith(made.name, "tailwatch-${var.lease_id}") && strcontains(made.description, "2030-01-02T03:04:05Z")
    ])
    error_message = "What takes no labels names the lease and its expiry."
  }

  assert {
    condition = alltrue([
      for vm in google_compute_instance.vm :
      vm.scheduling[0].termination_time == "2030-01-02T03:04:05Z" &&
      vm.scheduling[0].instance_termination_action == "DELETE" && vm.boot_disk[0].auto_delete
    ])
    error_message = "A VM and its disk are destroyed at the expiry."
  }

  assert {
    condition     = alltrue([for vm in google_compute_instance.vm : strcontains(vm.metadata["startup-script"], file("startup.sh"))])
    error_message = "Each VM runs the start-up script."
  }

  assert {
    condition = alltrue([
      for vm in google_compute_instance.vm :
      vm.scheduling[0].provisioning_model == "STANDARD" && !vm.scheduling[0].preemptible
    ])
    error_message = "Spot is off unless asked for."
  }

  assert {
    condition = (
      output.contract_version == 1 && output.bastion == null &&
      output.hosts[*].role == ["target", "generator", "generator"] &&
      output.hosts[0].address == google_compute_instance.vm["target"].network_interface[0].access_config[0].nat_ip &&
      output.hosts[0].private_address == google_compute_instance.vm["target"].network_interface[0].network_ip
    )
    error_message = "The outputs keep the contract."
  }
}
