# Each run starts the provider, which takes seconds, so each checks much.

mock_provider "aws" {
  mock_data "aws_ec2_instance_type_offerings" {
    defaults = { locations = ["eu-west-1c", "eu-west-1b"] }
  }

  # What a VM has when the module leaves these unset.
  mock_resource "aws_instance" {
    defaults = {
      public_ip            = "198.51.100.1"
      private_ip           = "10.77.0.4"
      iam_instance_profile = ""
      key_name             = ""
    }
  }
}

variables {
  lease_id         = "0f0e0d0c-0b0a-4908-8706-050403020100"
  expires_at       = "2030-01-02T03:04:05+00:00"
  public_key       = "ssh-ed25519 client"
  host_public_key  = "ssh-ed25519 host"
  host_private_key = "private"
  generators       = 2
  region           = "eu-west-1"
  allowed_cidrs    = ["203.0.113.7/32"]
}

run "bad_variables_are_refused" {
  command = plan

  variables {
    lease_id      = "*"
    generators    = 1.5
    allowed_cidrs = ["203.0.113.7/32", "0.0.0.0/0"]
    packages      = ["git'; reboot"]
  }

  expect_failures = [var.lease_id, var.generators, var.allowed_cidrs, var.packages]
}

run "defaults" {
  assert {
    condition     = keys(aws_instance.vm) == ["generator-0", "generator-1", "target"]
    error_message = "A lease is one target and its generators."
  }

  assert {
    condition = (
      aws_subnet.lease.vpc_id == aws_vpc.lease.id && aws_subnet.lease.availability_zone == "eu-west-1b" &&
      alltrue([for vm in aws_instance.vm : vm.subnet_id == aws_subnet.lease.id])
    )
    error_message = "The VMs share a network of their own, in a zone that offers their types."
  }

  assert {
    condition = aws_placement_group.close[0].strategy == "cluster" && alltrue([
      for vm in aws_instance.vm : vm.placement_group == aws_placement_group.close[0].name
    ])
    error_message = "The VMs are placed close together."
  }

  assert {
    condition = alltrue([
      for rule in aws_security_group.entrance.ingress :
      "${rule.protocol} ${rule.from_port}-${rule.to_port} ${join(",", rule.cidr_blocks)}" == "tcp 22-22 203.0.113.7/32"
    ]) && one(one(aws_security_group.members.ingress).cidr_blocks) == aws_subnet.lease.cidr_block
    error_message = "Only the workers' SSH comes in from outside."
  }

  assert {
    condition = alltrue([
      for vm in aws_instance.vm :
      vm.vpc_security_group_ids == toset([aws_security_group.members.id, aws_security_group.entrance.id])
    ])
    error_message = "With no bastion, the workers reach each VM."
  }

  assert {
    condition = (
      alltrue([for vm in aws_instance.vm : vm.associate_public_ip_address]) &&
      one(one(aws_security_group.members.egress).cidr_blocks) == "0.0.0.0/0" &&
      one(aws_route_table.lease.route).gateway_id == aws_internet_gateway.lease.id &&
      aws_route_table_association.lease.subnet_id == aws_subnet.lease.id
    )
    error_message = "The VMs can fetch packages."
  }

  assert {
    condition = alltrue([
      for vm in aws_instance.vm :
      vm.iam_instance_profile == "" && vm.key_name == "" && vm.metadata_options[0].http_tokens == "required"
    ])
    error_message = "A VM has no role and no key of the account's."
  }

  assert {
    condition = alltrue([
      for tags in concat(
        [aws_vpc.lease.tags, aws_subnet.lease.tags, aws_internet_gateway.lease.tags, aws_route_table.lease.tags],
        [aws_security_group.members.tags, aws_security_group.entrance.tags, aws_placement_group.close[0].tags],
        [for vm in aws_instance.vm : vm.tags], [for vm in aws_instance.vm : vm.volume_tags],
      ) : tags["tailwatch-lease"] == var.lease_id && tags["tailwatch-expires-at"] == "2030-01-02T03:04:05Z"
    ])
    error_message = "Everything is tagged with the lease and its expiry."
  }

  assert {
    condition = alltrue([
      for vm in aws_instance.vm :
      vm.instance_initiated_shutdown_behavior == "terminate" && vm.root_block_device[0].delete_on_termination &&
      strcontains(base64decode(vm.user_data_base64), "\nEXPIRES_AT='2030-01-02T03:04:05Z'\n")
    ])
    error_message = "A VM and its disk are destroyed at the expiry."
  }

  assert {
    condition = alltrue([
      for vm in aws_instance.vm :
      startswith(base64decode(vm.user_data_base64), "#!/bin/bash\n") &&
      strcontains(base64decode(vm.user_data_base64), file("startup.sh")) &&
      length(base64decode(vm.user_data_base64)) < 15000
    ])
    error_message = "Each VM runs the start-up script, which fits EC2's 16 KB with real keys."
  }

  assert {
    condition     = alltrue([for vm in aws_instance.vm : length(vm.instance_market_options) == 0])
    error_message = "Spot is off unless asked for."
  }

  assert {
    condition = output.contract_version == 1 && output.bastion == null && output.hourly_cost == null && [
      for host in output.hosts : "${host.role} ${host.address} ${host.private_address} ${host.host_key}"
      ] == [
      for role in ["target", "generator", "generator"] : "${role} 198.51.100.1 10.77.0.4 ssh-ed25519 host"
    ]
    error_message = "The outputs keep the contract."
  }
}
