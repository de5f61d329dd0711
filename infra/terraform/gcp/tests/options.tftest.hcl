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

run "spot_behind_a_bastion" {
  variables {
    bastion    = true
    spot       = true
    generators = 20
    tags       = { team = "edge", tailwatch-lease = "another" }
  }

  assert {
    condition = [
      for name, vm in google_compute_instance.vm : name
      if contains(vm.tags, one(google_compute_firewall.entrance.target_tags))
    ] == ["bastion"]
    error_message = "Only the bastion is open to the workers."
  }

  assert {
    condition = (
      output.bastion.address == google_compute_instance.vm["bastion"].network_interface[0].access_config[0].nat_ip &&
      output.hosts[*].address == output.hosts[*].private_address
    )
    error_message = "The workers dial the bastion, and the bastion dials private addresses."
  }

  assert {
    condition = alltrue([
      for name, vm in google_compute_instance.vm :
      vm.scheduling[0].provisioning_model == "SPOT" && vm.scheduling[0].preemptible &&
      !vm.scheduling[0].automatic_restart && vm.scheduling[0].instance_termination_action == "DELETE"
      if name != "bastion"
    ])
    error_message = "A spot VM never comes back."
  }

  assert {
    condition = (
      google_compute_instance.vm["bastion"].scheduling[0].provisioning_model == "STANDARD" &&
      google_compute_instance.vm["bastion"].scheduling[0].on_host_maintenance == "MIGRATE" &&
      google_compute_instance.vm["bastion"].scheduling[0].termination_time == "2030-01-02T03:04:05Z" &&
      length(google_compute_instance.vm["bastion"].resource_policies) == 0
    )
    error_message = "The bastion is an ordinary E2 VM that expires too."
  }

  assert {
    condition     = alltrue([for vm in google_compute_instance.vm : length(vm.name) <= 63])
    error_message = "Names fit Compute Engine's limit."
  }

  assert {
    condition = alltrue([
      for vm in google_compute_instance.vm : vm.labels["team"] == "edge" && vm.labels["tailwatch-lease"] == var.lease_id
    ])
    error_message = "A fleet's labels are added, and cannot hide the lease's."
  }
}

run "a_builder" {
  variables {
    builder_type = "large"
  }

  assert {
    condition     = google_compute_instance.vm["builder"].machine_type == "large" && contains(output.hosts[*].role, "builder")
    error_message = "The builder is one more host, of its own type."
  }
}

run "generators_only" {
  variables {
    builder_type = "large"
    with_target  = false
  }

  assert {
    condition     = toset(output.hosts[*].role) == toset(["generator"])
    error_message = "A running service needs neither target nor builder."
  }
}
